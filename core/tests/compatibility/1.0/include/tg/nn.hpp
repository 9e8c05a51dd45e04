#pragma once

// Layers, with PyTorch's options, parameter names and initialisation.

#include "tg/nn/activations.hpp"
#include "tg/nn/containers.hpp"
#include "tg/nn/dense.hpp"
#include "tg/nn/functional.hpp"
#include "tg/nn/init.hpp"
#include "tg/nn/losses.hpp"
#include "tg/nn/norms.hpp"
#include "tg/nn/sequence.hpp"
#include "tg/nn/state.hpp"
#include "tg/nn/windows.hpp"
