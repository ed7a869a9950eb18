"""Writes lib/models/vision/imagenet-labels.ts from the names that timm has."""

from pathlib import Path

from timm.data import ImageNetInfo

HEADER = """// Written by scripts/make-imagenet-labels.py. The classes are those of ImageNet (ILSVRC 2012), and their names are from
// WordNet 3.0, Copyright 2006 by Princeton University, used under its licence: https://wordnet.princeton.edu/license-and-commercial-use
"""

info = ImageNetInfo("imagenet-1k")
descriptions = info.label_descriptions(as_dict=True)
names = "\n".join(descriptions[synset] for synset in info.label_names())
target = Path(__file__).resolve().parent.parent / "lib" / "models" / "vision" / "imagenet-labels.ts"
target.write_text(f"{HEADER}\nexport const imageNetLabels: readonly string[] = `{names}`.split('\\n');\n")
