// A filter that slides over one axis of an image.
#pragma once

#include "base/arithmetic.h"

namespace detshim {

struct WindowAxis {
  int size;
  int taps;
  int windows;
  int stride;
  int rate;
  int padding;

  [[nodiscard]] DETSHIM_HD int pixel(int window, int tap) const {
    return window * stride - padding + tap * rate;
  }
  [[nodiscard]] DETSHIM_HD bool holds(int pixel) const {
    return static_cast<unsigned>(pixel) < static_cast<unsigned>(size);
  }
};

struct Window {
  int image;
  int y;
  int x;
};

struct Windows {
  int batch;
  WindowAxis y;
  WindowAxis x;

  [[nodiscard]] DETSHIM_HD unsigned count() const { return batch * y.windows * x.windows; }
  [[nodiscard]] DETSHIM_HD Window at(unsigned index) const {
    return {static_cast<int>(index / x.windows / y.windows), static_cast<int>(index / x.windows % y.windows),
            static_cast<int>(index % x.windows)};
  }
};

}  // namespace detshim
