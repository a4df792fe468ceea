from latent_augment.cli import main

if __name__ == "__main__":
    main(prog_name="latent-augment")
