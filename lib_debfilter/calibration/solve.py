"""Equations 6 and 7 as one weighted, regularised least-squares problem.

Equation 6 alone divides by a head's squared attention on the word, which is nearly zero for most heads. Putting
Equation 7's v = W c into it gives instead: minimise, over layers, heads and pixels,

    sum | a * W offset - (CA_target - CA_source) |^2 + ridge * | offset |^2

where a is the attention on the word. Each head then counts by how much it looks at the word.
"""

import torch
from torch import Tensor

# As a part of the mean diagonal of the normal equations, so that it follows the model's own scale.
RIDGE = 0.1


def head_sums(word_attention: Tensor, wanted: Tensor) -> tuple[Tensor, Tensor]:
    """The denominator [heads] and the numerators [..., heads, head width] of Equation 6's solution.

    `word_attention` is [heads, pixels]; `wanted` is the change of output, [..., heads, pixels, head width].
    """
    return word_attention.square().sum(-1), (word_attention[..., None] * wanted).sum(-2)


def normal_equations(projection: Tensor, weights: Tensor, sums: Tensor) -> tuple[Tensor, Tensor]:
    """One layer's part of Equation 7: [width, width] and [..., width]. `projection` is [heads, width, head width]."""
    matrix = projection.transpose(0, 1).flatten(1)
    column_weights = weights.repeat_interleave(projection.shape[-1])
    return (matrix * column_weights) @ matrix.T, sums.flatten(-2) @ matrix.T


def solve_offsets(gram: Tensor, moments: Tensor) -> Tensor:
    """An offset for each of `moments`, [..., width]."""
    gram, sides = gram.cpu().double(), moments.cpu().double().flatten(0, -2)
    ridge = RIDGE * gram.diagonal().mean() * torch.eye(len(gram), dtype=gram.dtype, device="cpu")
    offsets: Tensor = torch.linalg.solve(gram + ridge, sides.T)
    return offsets.T.reshape(moments.shape).float()


def contrast(by_class: Tensor, source: Tensor) -> Tensor:
    """Each class against the mean of all, which cancels the change of wording; a lone class against its source."""
    return by_class - (by_class.mean(0) if len(by_class) > 1 else source)
