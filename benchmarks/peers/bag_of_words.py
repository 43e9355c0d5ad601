"""The matcher's peer: HOG and HOF words on OpenCV's dense flow, in a sliding window, against each label's mean.

Like the matcher it decodes every frame, and looks at every second one.
"""

from collections import deque

import cv2
import numpy as np

CELL, BINS, PATCHES, WORDS, WINDOW = 8, 8, 40, 100, 24


def histograms(x, y):
    length, angle = cv2.cartToPolar(x, y)
    bins = (angle * (BINS / 2 / np.pi)).astype(np.intp) % BINS
    rows, columns = np.indices(x.shape, sparse=True)
    cells = (rows // CELL * (x.shape[1] // CELL) + columns // CELL) * BINS + bins
    return np.bincount(cells.ravel(), length.ravel(), x.size // CELL**2 * BINS).reshape(len(x) // CELL, -1, BINS)


def descriptors(images, flow):
    """For each frame that is looked at, those of its most active patches of 2×2 cells."""
    before = None
    for number, image in enumerate(images):
        gray = cv2.imdecode(np.frombuffer(image, np.uint8), cv2.IMREAD_GRAYSCALE)
        if number % 2:
            continue
        if before is not None:
            hof = histograms(*cv2.split(flow(before, gray)))
            hog = histograms(cv2.Sobel(gray, cv2.CV_32F, 1, 0, ksize=1), cv2.Sobel(gray, cv2.CV_32F, 0, 1, ksize=1))
            parts = [np.dstack([h[:-1, :-1], h[1:, :-1], h[:-1, 1:], h[1:, 1:]]).reshape(-1, 32) for h in (hog, hof)]
            busiest = np.argpartition(-parts[1].sum(axis=1), PATCHES)[:PATCHES]
            yield np.hstack([np.sqrt(p[busiest] / (p[busiest].sum(axis=1, keepdims=True) + 1e-6)) for p in parts])
        before = gray


DIS = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
FLOWS = {
    "Farnebäck": lambda a, b: cv2.calcOpticalFlowFarneback(a, b, None, 0.5, 3, 15, 3, 5, 1.2, 0),
    "DIS, fast": lambda a, b: DIS.calc(a, b, None),
}


class BagOfWords:
    def __init__(self, lessons, flow):
        self.flow = FLOWS[flow]
        described = [(label, np.concatenate(list(descriptors(images, self.flow)))) for label, images in lessons]
        samples = np.concatenate([found for _, found in described]).astype(np.float32)
        self.words = cv2.kmeans(samples, WORDS, None, (cv2.TERM_CRITERIA_MAX_ITER, 10, 0), 1, cv2.KMEANS_PP_CENTERS)[2]
        self.labels = sorted({label for label, _ in lessons})
        counts = np.array([sum(self.count(d) for label, d in described if label == name) for name in self.labels])
        self.templates = np.sqrt(counts / counts.sum(axis=1, keepdims=True))

    def count(self, found):
        return np.bincount((2 * found @ self.words.T - (self.words**2).sum(axis=1)).argmax(axis=1), minlength=WORDS)

    def watch(self, images):
        """The best label for each window."""
        window = deque(maxlen=WINDOW)
        for found in descriptors(images, self.flow):
            window.append(self.count(found))
            yield self.labels[(self.templates @ np.sqrt(sum(window))).argmax()]
