"""DINOv2's vision transformer (Oquab et al., 2024) as an ONNX graph, built from its published weights."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from kinestream.arrays import Float32Array, ImageArray
from kinestream.stages.detector.networks import CPU, open_network, standardized

LAYERS, HEADS, PATCH = 12, 6, 14
MIDDLE_LAYER = 8  # its tokens still tell an object's parts from what lies beside them
ATTENTION_LAYERS = (9, 10, 11)  # in these, the class token looks at the picture's subject
LEVELS = 63  # of a whole-numbered weight. With 127, sums would overflow on processors without VNNI.


class Transformer:
    """On the processor its products are in 8 bits, which is twice as fast. Other providers get floats."""

    def __init__(self, weights: Mapping[str, Float32Array], provider: str) -> None:
        places = weights["embeddings.position_embeddings"][0]
        side, width = round((len(places) - 1) ** 0.5), places.shape[1]
        self._class_token = weights["embeddings.cls_token"][0] + places[0]
        self._places = places[1:].reshape(side, side, width) + weights["embeddings.patch_embeddings.projection.bias"]
        self._patches = (
            weights["embeddings.patch_embeddings.projection.weight"].transpose(2, 3, 1, 0).reshape(-1, width)
        )
        self._network = open_network(_Graph(weights, width, quantized=provider == CPU).serialized(), provider)
        self._placed = lru_cache(maxsize=16)(self._places_for)

    def __call__(self, picture: ImageArray, rows: int, columns: int) -> tuple[Float32Array, Float32Array, Float32Array]:
        """For each patch: its middle and last tokens, (patches, width), and its attention, (heads, patches)."""
        pixels = standardized(picture, columns * PATCH, rows * PATCH)
        patches = pixels.reshape(rows, PATCH, columns, PATCH, 3).swapaxes(1, 2).reshape(rows * columns, -1)
        tokens = np.vstack([self._class_token, patches @ self._patches + self._placed(rows, columns)])
        middle, last, attention = self._network.run(None, {"tokens": tokens})
        return middle[1:], last[1:], attention[:, 1:]

    def _places_for(self, rows: int, columns: int) -> Float32Array:
        planes = np.moveaxis(self._places, -1, 0)
        return np.array([cv2.resize(p, (columns, rows), interpolation=cv2.INTER_CUBIC).ravel() for p in planes]).T


class _Graph:
    def __init__(self, weights: Mapping[str, Float32Array], width: int, quantized: bool) -> None:
        self._weights, self._width, self._quantized = weights, width, quantized
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def serialized(self) -> bytes:
        tokens, after, attentions = "tokens", [], []
        for number in range(LAYERS):
            layer = f"encoder.layer.{number}"
            mixed, attention = self._attend(self._normalize(tokens, f"{layer}.norm1"), f"{layer}.attention.attention")
            mixed = self._linear(mixed, *self._dense(f"{layer}.attention.output.dense", f"{layer}.layer_scale1"))
            tokens = self._node("Add", tokens, mixed)
            hidden = self._linear(self._normalize(tokens, f"{layer}.norm2"), *self._dense(f"{layer}.mlp.fc1"))
            hidden = self._linear(self._node("Gelu", hidden), *self._dense(f"{layer}.mlp.fc2", f"{layer}.layer_scale2"))
            after.append(tokens := self._node("Add", tokens, hidden))
            if number in ATTENTION_LAYERS:
                attentions.append(self._node("Gather", attention, np.array(0), axis=1))
        outputs = after[MIDDLE_LAYER], self._normalize(tokens, "layernorm"), self._node("Concat", *attentions, axis=0)
        graph = helper.make_graph(
            self._nodes,
            "dinov2",
            [helper.make_tensor_value_info("tokens", TensorProto.FLOAT, ["tokens", self._width])],
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
            self._constants,
        )
        sets = [helper.make_opsetid("", 20), helper.make_opsetid("com.microsoft", 1)]
        return bytes(helper.make_model(graph, opset_imports=sets, ir_version=9).SerializeToString())

    def _attend(self, tokens: str, name: str) -> tuple[str, str]:
        """softmax(q·kᵀ / √d)·v for each head, and that softmax, (heads, tokens, tokens)."""
        depth = self._width // HEADS

        def heads(part: str, order: list[int], gain: float = 1.0) -> str:
            weight, bias = self._dense(f"{name}.{part}")
            projected = self._linear(tokens, gain * weight, gain * bias)
            return self._node("Transpose", self._node("Reshape", projected, np.array([-1, HEADS, depth])), perm=order)

        scores = self._node("MatMul", heads("query", [1, 0, 2], depth**-0.5), heads("key", [1, 2, 0]))
        attention = self._node("Softmax", scores)
        mixed = self._node("Transpose", self._node("MatMul", attention, heads("value", [1, 0, 2])), perm=[1, 0, 2])
        return self._node("Reshape", mixed, np.array([-1, self._width])), attention

    def _dense(self, name: str, scale: str | None = None) -> tuple[Float32Array, Float32Array]:
        """(inputs, outputs) weights and the bias, with the scale that follows them folded in."""
        gain = self._weights[f"{scale}.lambda1"] if scale else np.float32(1)
        return self._weights[f"{name}.weight"].T * gain, self._weights[f"{name}.bias"] * gain

    def _linear(self, tokens: str, weight: Float32Array, bias: Float32Array) -> str:
        if not self._quantized:
            return self._node("Add", self._node("MatMul", tokens, weight), bias)
        steps = np.maximum(np.abs(weight).max(axis=0), 1e-12) / LEVELS
        levels, zeros = np.rint(weight / steps).astype(np.int8), np.zeros(len(steps), np.int8)
        return self._node("DynamicQuantizeMatMul", tokens, levels, steps, zeros, bias, domain="com.microsoft")

    def _normalize(self, tokens: str, name: str) -> str:
        weight, bias = self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]
        return self._node("LayerNormalization", tokens, weight, bias, epsilon=1e-6)

    def _node(self, operator: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        """Adds a node, and returns the name of its output."""
        names = [given if isinstance(given, str) else self._constant(given) for given in inputs]
        self._nodes.append(helper.make_node(operator, names, [output := f"node{len(self._nodes)}"], **attributes))
        return output

    def _constant(self, values: NDArray[Any]) -> str:
        self._constants.append(numpy_helper.from_array(values, name := f"constant{len(self._constants)}"))
        return name
