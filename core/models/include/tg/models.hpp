// Pretrained models from Hugging Face's hub, or from a folder. Link tg::models.
#pragma once

#include "tg/models/hub.hpp"
#include "tg/models/text.hpp"
#include "tg/models/tokenizer.hpp"
