#include "dovetail/io/measurement_file.h"

#include "fmt/format.h"
#include "testing/matchers.h"

namespace dovetail {
namespace {

using enum CollectiveKind;

constexpr absl::StatusCode kBadInput = absl::StatusCode::kInvalidArgument;

// As "kind bytes ns;" for each measurement.
std::string Times(const std::string& text, const MeasurementOptions& options = {}) {
  std::string times;
  for (const auto& [kind, bytes, time] : Must(ParseMeasurements(text, options))) {
    times += fmt::format("{} {} {};", Name(kind), bytes.count(), time.count());
  }
  return times;
}

std::string NewLog(const std::string& rows) {
  return "#  size  count  type  redop  root  time  algbw  busbw #wrong  time  algbw  busbw "
         "#wrong\n" +
         rows;
}

constexpr char kFourRanks[] = R"(# Using devices
#  Rank  0 Group  0 Pid 11 on a device  0 [0x07] NVIDIA H100
#  Rank  1 Group  0 Pid 12 on a device  1 [0x0a] NVIDIA H100
#  Rank  2 Group  0 Pid 21 on b device  0 [0x07] NVIDIA H100
#  Rank  3 Group  0 Pid 22 on b device  1 [0x0a] NVIDIA H100
)";
constexpr char kGatherRow[] =
    "4000000 250000 float none -1 100.0 40.00 30.00 0 90.0 44.44 33.33 0\n";

TEST(NcclTestsLog, ReadsSeveralNamedRunsOutOfPlaceWithoutEmptyRows) {
  const std::string log = "# Collective test starting: all_gather_perf_mpi\n" +
                          NewLog("0 0 float none -1 0.13 0.00 0.00 0 0.10 0.00 0.00 0\n") +
                          kGatherRow + "# Collective test starting: hypercube_perf\n" +
                          NewLog(kGatherRow) + "# Collective test starting: sendrecv_perf\n" +
                          NewLog("900000000 1 half sum -1 18000 50.00 50.00 0 1 50.00 50.00 N/A\n");
  EXPECT_EQ(Times(log), "all_gather 4000000 100000;permute 900000000 18000000;");
  EXPECT_EQ(Times(log, {.kind = kSend}), "send 900000000 18000000;");
  EXPECT_THAT(ParseMeasurements(log, {.kind = kReduce}),
              FailsWith(kBadInput, "no times for reduce, only for all_gather on 4 ranks"));
}

TEST(NcclTestsLog, KnowsAnUnnamedRunByItsColumns) {
  EXPECT_EQ(Times("# size count type time algbw busbw error\n4000 9 float 1 4.00 3.00 N/A"),
            "all_gather 4000 1000;");
  EXPECT_EQ(Times("4000 9 float sum 1 4.00 6.00 5e-07"), "all_reduce 4000 1000;");
  EXPECT_EQ(Times("4000 9 float sum 1 4.00 3.00 5e-07"), "reduce_scatter 4000 1000;");
  EXPECT_EQ(Times("4000 9 float 0 1 4.00 4.00 0e+00"), "broadcast 4000 1000;");
  EXPECT_EQ(Times("4000 9 float sum 0 1 4.00 4.00 0"), "reduce 4000 1000;");
}

TEST(NcclTestsLog, AsksWhereTheColumnsFitTwoCollectives) {
  const std::string log = NewLog(kGatherRow);
  EXPECT_THAT(ParseMeasurements(log),
              FailsWith(kBadInput, "line 2: this run may be all_gather or"));
  EXPECT_EQ(Times(log, {.kind = kAllToAll}), "all_to_all 4000000 100000;");
  EXPECT_THAT(ParseMeasurements(log + log, {.kind = kAllToAll}), FailsWith(kBadInput, "may be"));
}

TEST(NcclTestsLog, RefusesARunOnAnotherNumberOfRanks) {
  const std::string log = kFourRanks + NewLog("8 2 float sum -1 9.0 0.00 0.00 0\n");
  EXPECT_EQ(Times(log, {.kind = kAllReduce, .ranks = 4}), "all_reduce 8 9000;");
  EXPECT_THAT(ParseMeasurements(log, {.ranks = 8}), FailsWith(kBadInput, "on 4 ranks"));
  EXPECT_THAT(ParseMeasurements("40000 9 float sum 1 40.00 75.00 0", {.ranks = 8}),
              FailsWith(kBadInput, "only for all_reduce on 16 ranks"));
}

TEST(NcclTestsLog, SeesThroughPrefixesAndInfoLines) {
  const std::string log =
      " 0: # Collective test starting: all_reduce_perf\r\n"
      " 0:   8  2  float  sum  -1  20.5  0.00  0.00  0\r\n"
      " 1: b:21:21 [0] NCCL INFO 24 coll channels, 0 nvls channels\r\n"
      "[1,0]<stdout>:  16  4  float  sum  -1a:11:11 [0] NCCL INFO Connected all rings\n"
      "b:21:21 [0] NCCL INFO Connected all trees\n"
      "[1,0]<stdout>:  21.5  0.00  0.00  0  20.0  0.00  0.00  0\n"
      "  32  8  float  sum  -1  22";
  EXPECT_EQ(Times(log), "all_reduce 8 20500;all_reduce 16 21500;");
}

TEST(NcclTestsLog, RefusesCpuTimes) {
  EXPECT_THAT(ParseMeasurements("# size count type redop root cputime algbw"),
              FailsWith(kBadInput, "line 1: it has CPU times"));
}

TEST(TimeTable, ReadsAsSpreadsheetsSaveIt) {
  for (const char* text : {
           "collective,bytes,time_us\nall_reduce,1048576,1234.5",
           "Our runs,,\r\n,,\r\nTime (us),Collective,Bytes\r\n1234.5,AllReduce,1048576.0\r\n,,\r\n",
           "sep=;\ncollective;bytes;time_us\nall_reduce;1.048.576;1.234,5\n\nMeasured in May;;\n",
           "collective,bytes,time_us\n,B,us\nall_reduce,1048576,1234.5\nTotal,1048576,1234.5",
           "collective\tbytes\ttime_us\rall-reduce\t1,048576E+06\t1 234,5\r",
           "collective,bytes,time_us,note\nall_reduce,\"1,048,576\",1234.5,\"a \"\"b\"\",\nc\"\n",
       }) {
    EXPECT_EQ(Times(text), "all_reduce 1048576 1234500;") << text;
  }
}

TEST(TimeTable, DoesNotGuessWhatALoneMarkMeans) {
  const std::string header = "collective;bytes;time_us\n";
  EXPECT_THAT(ParseMeasurements(header + "reduce;8;1,234"),
              FailsWith(kBadInput, "line 2: its point"));
  EXPECT_EQ(Times(header + "reduce;8;1,234\nreduce;9;1,5"), "reduce 8 1234;reduce 9 1500;");
  EXPECT_EQ(Times("collective,bytes,time_us\nreduce,8,1.234"), "reduce 8 1234;");
}

TEST(TimeTable, NamesTheLineOfAMistake) {
  const auto with = [](const std::string& row) {
    return ParseMeasurements("collective,bytes,time_us\nreduce,8,1\n" + row);
  };
  EXPECT_THAT(with("reduce,8,fast"), FailsWith(kBadInput, "line 3: \"fast\" is not a number"));
  EXPECT_THAT(with("reduce,8,-1"), FailsWith(kBadInput, "line 3: -1 us is not a time"));
  EXPECT_THAT(with("reduce,8,nan"), FailsWith(kBadInput, "is not a time"));
  EXPECT_THAT(with("reduce,8.5,1"), FailsWith(kBadInput, "not a whole number of bytes"));
  EXPECT_THAT(with("reduce,1e30,1"), FailsWith(kBadInput, "not a whole number of bytes"));
  EXPECT_THAT(with("reduce,1,024,5"), FailsWith(kBadInput, "it has 4 cells"));
  EXPECT_THAT(with("reduce;8;1"), FailsWith(kBadInput, "it has 1 cells"));
  EXPECT_THAT(with("shuffle,8,1"), FailsWith(kBadInput, "shuffle"));
  EXPECT_THAT(with("reduce,8,\"1"), FailsWith(kBadInput, "a quote is not closed"));
  EXPECT_THAT(ParseMeasurements("size,time\n8,1"), FailsWith(kBadInput, "found neither"));
}

}  // namespace
}  // namespace dovetail
