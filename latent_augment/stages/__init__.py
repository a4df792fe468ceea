"""The nets and operators of the paper's three stages, with the locator and the adversaries that train them."""
