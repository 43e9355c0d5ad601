"""Image and video processing that the detector, the tracker and the matcher share."""
