#pragma once

#include "transport/base/path.h"
