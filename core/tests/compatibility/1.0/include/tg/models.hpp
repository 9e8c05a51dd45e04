// Pretrained models from Hugging Face's hub, or from a folder. Link tg::models.
#pragma once

#include "tg/models/diffusion.hpp"
#include "tg/models/hub.hpp"
#include "tg/models/speech.hpp"
#include "tg/models/text.hpp"
#include "tg/models/tokenizer.hpp"
#include "tg/models/vision.hpp"
