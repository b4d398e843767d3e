// The toy's own IR, and what it means. It knows nothing of Dovetail.

#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

namespace toy {

inline constexpr int kRanks = 4;

using Word = uint32_t;  // Sums of these wrap and never round, so results compare exactly.
using Tensor = std::array<std::vector<Word>, kRanks>;  // What each rank holds.

enum class Opcode { kParameter, kAdd, kMatMul, kTuple, kGet, kLoop, kAllGather, kAllReduce };

struct Function;
using Ref = int;  // An instruction, by its place in its function.

struct Instruction {
  Opcode opcode = Opcode::kParameter;
  std::vector<Ref> operands{};
  std::vector<int> shape{};  // The words in a tensor, or in each tensor of a tuple.
  int number = 0;            // Which parameter, which element of a tuple, or how many trips.
  std::shared_ptr<const Function> body{};  // Of a loop: from a tuple's tensors to the next tuple.
};

// Every rank runs it. Collectives block, and its value is that of its last instruction.
struct Function {
  Ref Parameter(int words);
  Ref Add(Ref a, Ref b);
  Ref MatMul(Ref matrix, Ref vector);
  Ref Tuple(const std::vector<Ref>& tensors);
  Ref Get(Ref tuple, int element);
  Ref Loop(Ref tuple, int trips, Function body);
  Ref AllGather(Ref shard);
  Ref AllReduce(Ref tensor);

  int words(Ref tensor) const { return instructions[tensor].shape[0]; }
  Ref Append(Instruction instruction);

  std::vector<Instruction> instructions;
  std::vector<Ref> parameters;
};

// The kernels: an instruction's tensors from those of its operands, with tuples flattened.
std::vector<Tensor> Compute(const Instruction& instruction, std::vector<Tensor> operands);

// Runs a function as it is written.
std::vector<Tensor> Evaluate(const Function& function, const std::vector<Tensor>& arguments);

}  // namespace toy
