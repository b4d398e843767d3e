#include "render/svg_canvas.h"

#include <algorithm>
#include <cmath>

#include "render/text.h"

namespace dovetail::internal::rendering {
namespace {

// The picture brings its own background, so it reads on any page whichever scheme applies.
constexpr std::string_view kStyleSheet = R"(
text{font:12px -apple-system,"Segoe UI",Helvetica,Arial,sans-serif;fill:#1f2328}
.title{font-size:18px;font-weight:600}.heading{font-size:14px;font-weight:600}
.muted{fill:#59636e}.small{font-size:11px}.end{text-anchor:end}.middle{text-anchor:middle}
.caption{font:10px ui-monospace,Menlo,Consolas,monospace;fill:#fff}
.card{fill:#fff;stroke:#d1d9e0}.track{fill:#f2f4f7}
.compute{fill:#3d6fe0}.hidden{fill:#0e9f7e}.exposed{fill:#ea5a2b}.stall{fill:#fddcce}
.seam{stroke:#fff}.tip{fill:none;pointer-events:all}.axis{fill:none;stroke:#afb8c1}
.memory{fill:#8b6be0;fill-opacity:.28}.curve{fill:none;stroke:#8b6be0;stroke-linejoin:round}
.limit{stroke:#59636e;stroke-dasharray:5 4}
.gain{fill:#0b8065;font-weight:600}.arrow{fill:none;stroke:#0b8065;stroke-width:1.5}
@media (prefers-color-scheme:dark){
text{fill:#f0f6fc}.muted{fill:#9ea7b3}.card{fill:#0d1117;stroke:#3d444d}.track{fill:#1a202a}
.stall{fill:#55291a}.seam{stroke:#0d1117}.axis{stroke:#59636e}.limit{stroke:#9ea7b3}
.curve{stroke:#a991f0}.gain{fill:#3fd6ae}.arrow{stroke:#3fd6ae}}
)";

constexpr double kBarWidth = 4;
constexpr double kCharacterWidth = 6.1;  // Of a caption, whose font is monospaced.
constexpr double kMinCaptionWidth = 14;

// 1, 2 or 5 times a power of ten, which gives at most eight ticks.
Nanoseconds TickDistance(Nanoseconds span) {
  for (Nanoseconds power(1);; power = power * 10) {
    for (const int factor : {1, 2, 5}) {
      if (power * factor > span / 8) return power * factor;
    }
  }
}

// "20 ms", where FormatTime() would give "20.00 ms".
std::string TickLabel(Nanoseconds time, Nanoseconds distance) {
  if (time == Nanoseconds()) return "0";
  int64_t count = time.count();
  int64_t step = distance.count();
  for (const char* unit : {"ns", "us", "ms"}) {
    if (step < 1000) return fmt::format("{} {}", count, unit);
    count /= 1000;
    step /= 1000;
  }
  return fmt::format("{} s", count);
}

}  // namespace

SvgCanvas::SvgCanvas(Nanoseconds span) : span_(std::max(span, Nanoseconds(1))) {}

double SvgCanvas::Column(Nanoseconds time) const {
  return static_cast<double>(time.count()) / static_cast<double>(span_.count()) * kColumns;
}

double SvgCanvas::Y(Bytes bytes, Bytes full, Band band) {
  const auto whole = static_cast<double>(std::max(full, Bytes(1)).count());
  return band.bottom() - band.height * (static_cast<double>(bytes.count()) / whole);
}

void SvgCanvas::Text(std::string_view style, double x, int y, std::string_view text) {
  Markup(R"(<text class="{}" x="{:.0f}" y="{}">{}</text>)", style, x, y, EscapeXml(text));
}

void SvgCanvas::Rectangle(std::string_view style, double left, double right, Band band,
                          int radius) {
  Markup(R"(<rect class="{}" x="{:.0f}" y="{}" width="{:.0f}" height="{}" rx="{}"/>)", style, left,
         band.top, right - left, band.height, radius);
}

void SvgCanvas::Fill(const std::vector<Layer>& layers, Nanoseconds end, Band band) {
  for (const Layer& layer : layers) {
    const auto count = static_cast<double>(layer.intervals.size());
    if (count > std::max(Column(end) / kBarWidth, 8.0)) return FillWithBars(layers, end, band);
  }
  for (const Layer& layer : layers) {
    std::string boxes;
    for (const Interval& interval : layer.intervals) {
      boxes += fmt::format("M{0:.1f} {1}H{2:.1f}v{3}H{0:.1f}", X(interval.begin), band.top,
                           X(interval.end), band.height);
    }
    if (!boxes.empty()) Markup(R"(<path class="{}" d="{}"/>)", layer.style, boxes);
  }
}

void SvgCanvas::FillWithBars(const std::vector<Layer>& layers, Nanoseconds end, Band band) {
  const int bars = std::max(1, static_cast<int>(Column(end) / kBarWidth));
  const double width = Column(end) / bars;
  // Each layer stands on those before it, so it is drawn with them, and then they over it.
  std::vector<double> shares(bars);
  std::string paths;
  for (const Layer& layer : layers) {
    if (layer.intervals.empty()) continue;
    for (const Interval& interval : layer.intervals) {
      const double left = Column(interval.begin) / width;
      const double right = Column(interval.end) / width;
      for (auto bar = static_cast<int>(left); bar < right && bar < bars; ++bar) {
        shares[bar] += std::min(right, bar + 1.0) - std::max(left, bar + 0.0);
      }
    }
    std::string outline = fmt::format("M{} {}", kPlotLeft, band.bottom());
    for (int bar = 0; bar < bars; ++bar) {
      outline += fmt::format("V{:.1f}H{:.1f}", band.bottom() - band.height * shares[bar],
                             kPlotLeft + (bar + 1) * width);
    }
    paths.insert(
        0, fmt::format(R"(<path class="{}" d="{}V{}z"/>)", layer.style, outline, band.bottom()));
  }
  Markup("{}", paths);
}

bool SvgCanvas::HasRoom(Interval interval) const {
  return Column(interval.end - interval.begin) >= kMinCaptionWidth;
}

void SvgCanvas::Caption(Interval interval, std::string_view name, Band band) {
  const double left = X(interval.begin);
  const double width = X(interval.end) - left;
  const auto characters = static_cast<int>((width - 8) / kCharacterWidth);
  if (characters >= 5) {
    Text("caption", left + 5, band.top + band.height / 2 + 4, Clipped(name, characters));
  }
  Markup(R"(<path class="seam" d="M{0:.1f} {1}v{2}m{3:.1f} 0V{1}"/>)", left, band.top, band.height,
         width);
  Markup(R"(<path class="tip" d="M{:.1f} {}v{}h{:.1f}v{}z"><title>{} ({})</title></path>)", left,
         band.top, band.height, width, -band.height, EscapeXml(Clipped(name, 80)),
         FormatTime(interval.end - interval.begin));
}

void SvgCanvas::MemoryCurve(const std::vector<MemorySample>& samples, Nanoseconds end, Bytes full,
                            Band band) {
  const int columns = std::max(1, static_cast<int>(std::ceil(Column(end))));
  std::string outline;
  auto sample = samples.begin();
  Bytes live;
  Bytes drawn(-1);
  for (int column = 0; column < columns; ++column) {
    Bytes highest = live;
    const bool is_last = column + 1 == columns;
    for (; sample != samples.end() && (is_last || Column(sample->time) < column + 1); ++sample) {
      highest = std::max(highest, sample->highest);
      live = sample->after;
    }
    if (std::exchange(drawn, highest) == highest) continue;
    const double y = Y(highest, full, band);
    outline += column == 0 ? fmt::format("M{} {:.1f}", kPlotLeft, y)
                           : fmt::format("H{}V{:.1f}", kPlotLeft + column, y);
  }
  outline += fmt::format("H{}", kPlotLeft + columns);
  Markup(R"(<path class="memory" d="{}V{}H{}z"/>)", outline, band.bottom(), kPlotLeft);
  Markup(R"(<path class="curve" d="{}"/>)", outline);
}

void SvgCanvas::TimeAxis(int y) {
  std::string ticks;
  const Nanoseconds distance = TickDistance(span_);
  for (Nanoseconds time; time <= span_; time += distance) {
    ticks += fmt::format("M{:.1f} {}v5", X(time), y);
    Text("muted small middle", X(time), y + 18, TickLabel(time, distance));
  }
  Markup(R"(<path class="axis" d="M{} {}.5H{}{}"/>)", kPlotLeft, y, kPlotRight, ticks);
}

std::string SvgCanvas::Finish(int height, std::string_view title) && {
  return fmt::format(
      R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="0 0 {0} {1}" role="img">
<title>{2}</title>
<style>{3}</style>
<rect class="card" x=".5" y=".5" width="{4}" height="{5}" rx="10"/>
{6}</svg>
)",
      kWidth, height, EscapeXml(title), kStyleSheet, kWidth - 1, height - 1, body_);
}

}  // namespace dovetail::internal::rendering
