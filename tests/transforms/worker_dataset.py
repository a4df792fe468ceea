"""A dataset in a module of its own, so that spawned workers can import it quickly."""

import zlib


class BothHosts:
    def __init__(self, image, positional, by_keyword):
        self.image, self.positional, self.by_keyword = image, positional, by_keyword

    def __len__(self):
        return 4

    def __getitem__(self, index):
        images = self.positional(self.image), self.by_keyword(image=self.image)["image"]
        return [zlib.crc32(image.tobytes()) for image in images]
