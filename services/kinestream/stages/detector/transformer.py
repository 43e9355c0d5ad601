"""DINOv2's vision transformer (Oquab et al., 2024) as an ONNX graph, built from its published weights.

Building the graph here means that the detector needs only onnxruntime, and not PyTorch. It also exposes the inner
tokens and the attention maps that `dinov2.py` uses.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from kinestream.arrays import Float32Array, ImageArray
from kinestream.stages.detector.onnx_sessions import CPU, imagenet_normalized, open_session

LAYERS = 12  # The number of transformer blocks in DINOv2-small.
HEADS = 6  # The number of attention heads in each block.
PATCH_PX = 14  # The side of the square patch that becomes one token.
MAX_QUANTIZED_WEIGHT = 63  # With the full range of 127, sums would overflow on processors without VNNI instructions.


@dataclass(frozen=True)
class TransformerTuning:
    """Which layers are read out. They are counted from 0."""

    middle_layer: int = 8  # This layer's tokens still separate an object from its surroundings.
    attention_layers: tuple[int, ...] = (9, 10, 11)  # In these, the class token attends to the picture's subject.


TUNING = TransformerTuning()


class VisionTransformer:
    """On the CPU, the linear layers are quantized to 8 bits, which is twice as fast. Other providers use floats."""

    def __init__(self, weights: Mapping[str, Float32Array], provider: str) -> None:
        positions = weights["embeddings.position_embeddings"][0]
        side, width = round((len(positions) - 1) ** 0.5), positions.shape[1]
        self._class_token = weights["embeddings.cls_token"][0] + positions[0]
        projection = "embeddings.patch_embeddings.projection"
        # The projection's bias is added to the positions once, and not to every picture's patches.
        self._positions = positions[1:].reshape(side, side, width) + weights[f"{projection}.bias"]
        self._projection = weights[f"{projection}.weight"].transpose(2, 3, 1, 0).reshape(-1, width)
        self._session = open_session(_GraphBuilder(weights, width, quantized=provider == CPU).serialized(), provider)
        self._positions_for = lru_cache(maxsize=16)(self._interpolated_positions)

    def __call__(self, picture: ImageArray, rows: int, columns: int) -> tuple[Float32Array, Float32Array, Float32Array]:
        """Runs the network on the picture, resized to a grid of `rows` × `columns` patches.

        Returns the patch tokens of the middle layer and of the last layer, each (patches, width), and the class
        token's attention to each patch, (heads of all the attention layers, patches).
        """
        pixels = imagenet_normalized(picture, columns * PATCH_PX, rows * PATCH_PX)
        patches = pixels.reshape(rows, PATCH_PX, columns, PATCH_PX, 3).swapaxes(1, 2).reshape(rows * columns, -1)
        tokens = np.vstack([self._class_token, patches @ self._projection + self._positions_for(rows, columns)])
        middle, last, attention = self._session.run(None, {"tokens": tokens})
        return middle[1:], last[1:], attention[:, 1:]

    def _interpolated_positions(self, rows: int, columns: int) -> Float32Array:
        """(patches, width): the position embeddings, resized from the published square grid to this one."""
        planes = np.moveaxis(self._positions, -1, 0)
        return np.array([cv2.resize(p, (columns, rows), interpolation=cv2.INTER_CUBIC).ravel() for p in planes]).T


class _GraphBuilder:
    """Builds the ONNX graph of the transformer blocks. A tensor is passed between the methods by its name."""

    def __init__(self, weights: Mapping[str, Float32Array], width: int, quantized: bool) -> None:
        self._weights, self._width, self._quantized = weights, width, quantized
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def serialized(self) -> bytes:
        tokens, layer_outputs, attentions = "tokens", [], []
        for number in range(LAYERS):
            layer = f"encoder.layer.{number}"
            mixed, attention = self._attend(self._normalize(tokens, f"{layer}.norm1"), f"{layer}.attention.attention")
            mixed = self._linear(mixed, *self._dense(f"{layer}.attention.output.dense", f"{layer}.layer_scale1"))
            tokens = self._node("Add", tokens, mixed)
            hidden = self._linear(self._normalize(tokens, f"{layer}.norm2"), *self._dense(f"{layer}.mlp.fc1"))
            hidden = self._linear(self._node("Gelu", hidden), *self._dense(f"{layer}.mlp.fc2", f"{layer}.layer_scale2"))
            layer_outputs.append(tokens := self._node("Add", tokens, hidden))
            if number in TUNING.attention_layers:
                attentions.append(self._node("Gather", attention, np.array(0), axis=1))
        last = self._normalize(tokens, "layernorm")
        outputs = layer_outputs[TUNING.middle_layer], last, self._node("Concat", *attentions, axis=0)
        graph = helper.make_graph(
            self._nodes,
            "dinov2",
            [helper.make_tensor_value_info("tokens", TensorProto.FLOAT, ["tokens", self._width])],
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
            self._constants,
        )
        opsets = [helper.make_opsetid("", 20), helper.make_opsetid("com.microsoft", 1)]
        return bytes(helper.make_model(graph, opset_imports=opsets, ir_version=9).SerializeToString())

    def _attend(self, tokens: str, name: str) -> tuple[str, str]:
        """Multi-head self-attention. Returns softmax(q·kᵀ / √d)·v, and the softmax itself, (heads, tokens, tokens)."""
        head_size = self._width // HEADS

        def heads(part: str, order: list[int], gain: float = 1.0) -> str:
            weight, bias = self._dense(f"{name}.{part}")
            projected = self._linear(tokens, gain * weight, gain * bias)
            return self._node(
                "Transpose", self._node("Reshape", projected, np.array([-1, HEADS, head_size])), perm=order
            )

        scores = self._node("MatMul", heads("query", [1, 0, 2], head_size**-0.5), heads("key", [1, 2, 0]))
        attention = self._node("Softmax", scores)
        mixed = self._node("Transpose", self._node("MatMul", attention, heads("value", [1, 0, 2])), perm=[1, 0, 2])
        return self._node("Reshape", mixed, np.array([-1, self._width])), attention

    def _dense(self, name: str, scale: str | None = None) -> tuple[Float32Array, Float32Array]:
        """A layer's (inputs, outputs) weights and its bias, both multiplied by the layer scale that follows, if any."""
        gain = self._weights[f"{scale}.lambda1"] if scale else np.float32(1)
        return self._weights[f"{name}.weight"].T * gain, self._weights[f"{name}.bias"] * gain

    def _linear(self, tokens: str, weight: Float32Array, bias: Float32Array) -> str:
        if not self._quantized:
            return self._node("Add", self._node("MatMul", tokens, weight), bias)
        scales = np.maximum(np.abs(weight).max(axis=0), 1e-12) / MAX_QUANTIZED_WEIGHT
        quantized, zero_points = np.rint(weight / scales).astype(np.int8), np.zeros(len(scales), np.int8)
        return self._node("DynamicQuantizeMatMul", tokens, quantized, scales, zero_points, bias, domain="com.microsoft")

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
