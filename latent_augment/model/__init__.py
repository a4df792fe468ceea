"""The stages together: finding objects, turning a draw into a warp, and the file that holds it all."""
