"""Usage: photographs.py FOLDER. Saves crops of the photographs that scikit-image and scikit-learn ship.

Each file is float32 [images, 3, 224, 224], normalised as for ImageNet. The peers calibrate on mirror images.
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image
from skimage import data
from sklearn.datasets import load_sample_images

SIDE = 224
MEAN, DEVIATION = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])
# A square's side as a share of the shorter side, and how far right and down it is.
CROPS = [(0.875, 0.5, 0.5), (0.6, 0.5, 0.5), (0.75, 0, 0), (0.75, 1, 0), (0.75, 0, 1), (0.75, 1, 1)]


def crop(photograph: np.ndarray, share: float, right: float, down: float) -> np.ndarray:
    image = Image.fromarray(photograph).convert("RGB")
    side = share * min(image.size)
    left, top = right * (image.width - side), down * (image.height - side)
    square = image.resize((SIDE, SIDE), Image.Resampling.BICUBIC, (left, top, left + side, top + side))
    return ((np.asarray(square, np.float32) / 255 - MEAN) / DEVIATION).transpose(2, 0, 1)


photographs = [data.astronaut(), data.camera(), data.chelsea(), data.coffee(), data.rocket()]
photographs += [data.stereo_motorcycle()[0], *load_sample_images().images]
crops = np.float32([[crop(photograph, *place) for place in CROPS] for photograph in photographs])
crops.tofile(Path(sys.argv[1], "evaluation.f32"))
crops[:, :3, :, :, ::-1].tofile(Path(sys.argv[1], "calibration.f32"))
