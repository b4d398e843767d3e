// Draws on a shared time axis. Detail too fine to see is averaged, so the picture's size does not
// grow with the graph.

#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "dovetail/ir/units.h"
#include "fmt/format.h"
#include "render/activity.h"

namespace dovetail::internal::rendering {

// A horizontal strip of the plot.
struct Band {
  int top = 0;
  int height = 0;

  int bottom() const { return top + height; }
};

// What one colour of a lane covers.
struct Layer {
  std::string_view style{};
  std::vector<Interval> intervals{};
};

class SvgCanvas {
 public:
  static constexpr int kWidth = 920;
  static constexpr int kMargin = 24;
  static constexpr int kPlotLeft = 112;
  static constexpr int kPlotRight = kWidth - kMargin;
  static constexpr int kColumns = kPlotRight - kPlotLeft;

  // `span` is the time across the plot.
  explicit SvgCanvas(Nanoseconds span);

  double X(Nanoseconds time) const { return kPlotLeft + Column(time); }

  template <typename... Args>
  void Markup(fmt::format_string<Args...> format, Args&&... args) {
    body_ += fmt::format(format, std::forward<Args>(args)...) + "\n";
  }

  // `style` lists classes of the style sheet. `text` is legible, and not yet escaped.
  void Text(std::string_view style, double x, int y, std::string_view text);
  void Rectangle(std::string_view style, double left, double right, Band band, int radius = 0);

  // Fills a lane that lasts until `end`. No two intervals overlap. If they are too many to tell
  // apart, it becomes bars, in which each layer is as high as its share of that time.
  void Fill(const std::vector<Layer>& layers, Nanoseconds end, Band band);
  // Sets an interval that is wide enough apart from its neighbours, and writes its name on it.
  bool HasRoom(Interval interval) const;
  void Caption(Interval interval, std::string_view name, Band band);

  // The highest value in each column up to `end`, where the top of the band stands for `full`.
  void MemoryCurve(const std::vector<MemorySample>& samples, Nanoseconds end, Bytes full,
                   Band band);
  static double Y(Bytes bytes, Bytes full, Band band);

  void TimeAxis(int y);

  std::string Finish(int height, std::string_view title) &&;

 private:
  double Column(Nanoseconds time) const;
  void FillWithBars(const std::vector<Layer>& layers, Nanoseconds end, Band band);

  Nanoseconds span_;
  std::string body_;
};

}  // namespace dovetail::internal::rendering
