// Choosing and training a codec from a sample of points.
#pragma once

#include "core/graph/codec.h"
#include "core/vector/matrix.h"

namespace braid::graph {

// With fewer points than this, a graph uses its most precise codes.
inline constexpr size_t kFewestToTrain = 1024;

// How many points train_codec can use.
size_t training_sample_size(const SpaceShape& shape, Quantizer wanted);

// `rows` is how many points the sample stands for, and `room` the most bytes that a code may take.
CodecModel train_codec(const SpaceShape& shape, Quantizer wanted, MatrixView sample, double rows,
                       size_t room);

// How far the points have moved from where `old` expects them, in units of their own spread.
float drift(const CodecModel& old, const CodecModel& fresh, MatrixView sample);

}  // namespace braid::graph
