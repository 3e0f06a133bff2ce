"""From a picture to its features: decoding, preprocessing, backbones and cameras."""
