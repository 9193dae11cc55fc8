"""Norms for channels-last features on a CPU."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

# So many voxels lie side by side in a row. That fills the vector units at any width, and keeps each float32 sum short.
# 16-bit features have fewer digits to keep, and their shorter rows stay in the cache.
VOXELS_A_ROW = {2: 32, 4: 1024, 8: 32}


class ChannelsLastInstanceNorm3d(nn.InstanceNorm3d):
    """`InstanceNorm3d` copies its input to the other layout. `GroupNorm` does not, but its long sums lose digits."""

    def forward(self, input: Tensor) -> Tensor:
        if input.ndim != 5 or input.shape[2:].numel() == 1:
            return super().forward(input)
        weight = self.weight if self.affine else torch.ones(input.shape[1], dtype=_sum_type(input))
        bias = self.bias if self.bias is not None else torch.zeros_like(weight)
        return _Normalise.apply(input.contiguous(memory_format=torch.channels_last_3d), weight, bias, self.eps)


class ChannelsLastBatchNorm3d(nn.BatchNorm3d):
    def forward(self, input: Tensor) -> Tensor:
        if self.training or input.ndim != 5:
            return super().forward(input)
        features = input.contiguous(memory_format=torch.channels_last_3d)
        stored = self.running_mean, self.running_var, self.weight, self.bias
        mean, variance, weight, bias = (None if each is None else each.repeat(_lanes(features)) for each in stored)
        rows = functional.batch_norm(_as_rows(features).flatten(0, 1), mean, variance, weight, bias, eps=self.eps)
        return rows.view(features.movedim(1, -1).shape).movedim(-1, 1)


class _Normalise(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, features: Tensor, weight: Tensor, bias: Tensor, eps: float) -> Tensor:
        output, moments = torch.empty_like(features), []
        for rows, target in zip(_as_rows(features), _as_rows(output), strict=True):
            mean, variance = _moments(rows, len(weight))
            weights, biases, means, variances = torch.stack([weight, bias, mean, variance]).repeat(1, _lanes(features))
            unused = weight.new_empty(0), weight.new_empty(0)
            torch.native_batch_norm(rows, weights, biases, means, variances, False, 0, eps, out=(target, *unused))
            moments.append(torch.stack([mean, (variance + eps).rsqrt()]))
        context.save_for_backward(features, weight, torch.stack(moments))
        return output

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Any, ...]:
        features, weight, moments = context.saved_tensors
        gradient = gradient.contiguous(memory_format=torch.channels_last_3d)
        samples = [
            torch.ops.aten.native_batch_norm_backward(own, sample, weight, None, None, *pair, True, 0, [True] * 3)
            for own, sample, pair in zip(gradient.split(1), features.split(1), moments, strict=True)
        ]
        of_features, of_weight, of_bias = zip(*samples, strict=True)
        return torch.cat(of_features) if len(samples) > 1 else of_features[0], sum(of_weight), sum(of_bias), None


def _lanes(features: Tensor) -> int:
    return math.gcd(features.shape[2:].numel(), VOXELS_A_ROW[features.itemsize])


def _as_rows(features: Tensor) -> Tensor:
    return features.movedim(1, -1).view(len(features), -1, _lanes(features) * features.shape[1])


def _moments(rows: Tensor, channels: int) -> tuple[Tensor, Tensor]:
    """Each channel's mean and variance, from those of its columns."""
    unused = torch.zeros(rows.shape[1], dtype=_sum_type(rows))  # Its type becomes that of the results.
    means, variances = (
        each.view(-1, channels) for each in torch.batch_norm_update_stats(rows, unused, unused.clone(), 0)
    )
    mean = means.mean(0)
    return mean, (variances + (means - mean).square()).mean(0)


def _sum_type(features: Tensor) -> torch.dtype:
    return torch.promote_types(features.dtype, torch.float32)
