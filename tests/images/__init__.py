"""The image transform, against Pillow, OpenCV and NumPy."""
