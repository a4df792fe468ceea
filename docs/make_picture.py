"""Draw the README's picture from the shipped weights: python docs/make_picture.py"""

from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFont

from latent_augment.evaluation.preview import PORTRAIT, TILE, Sample, motion_strip
from latent_augment.model.loading import load_model

MOTIONS = ["turn-left", "turn-right", "nod-up", "nod-down", "tilt-left", "smile", "talk"]

model, portrait = load_model("faces", torch.device("cpu")), np.array(Image.open(PORTRAIT))
box = model.locate(torch.from_numpy(portrait).permute(2, 0, 1)[None])[0, 0].numpy()
tiles = {"original": motion_strip(model, Sample(portrait, box), MOTIONS[0], [0])[0]}
tiles |= {name: motion_strip(model, Sample(portrait, box), name, [4])[0] for name in MOTIONS}
width = TILE - 40
sheet = Image.new("RGB", (width * len(tiles), TILE + 22), "white")
for number, (name, tile) in enumerate(tiles.items()):
    sheet.paste(tile.crop((20, 0, 18 + width, TILE)), (number * width, 0))
    ImageDraw.Draw(sheet).text((number * width + 4, TILE + 2), name, "black", ImageFont.load_default(15))
sheet.save(Path(__file__).with_name("motions.jpg"), quality=92)
