#include "ir.h"

#include <utility>

namespace toy {
namespace {

using Words = std::vector<Word>;

Words Sum(Words a, const Words& b) {
  for (size_t i = 0; i < a.size(); ++i) a[i] += b[i];
  return a;
}

Words Product(const Words& matrix, const Words& vector) {
  Words rows(matrix.size() / vector.size());
  for (size_t i = 0; i < matrix.size(); ++i) {
    rows[i / vector.size()] += matrix[i] * vector[i % vector.size()];
  }
  return rows;
}

Words Joined(Words a, const Words& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

template <typename Kernel>
Tensor OnEachRank(const std::vector<Tensor>& operands, Kernel kernel) {
  Tensor result;
  for (int rank = 0; rank < kRanks; ++rank) {
    result[rank] = kernel(operands[0][rank], operands[1][rank]);
  }
  return result;
}

template <typename Kernel>
Tensor AcrossRanks(const Tensor& operand, Kernel combine) {
  Words all = operand[0];
  for (int rank = 1; rank < kRanks; ++rank) all = combine(std::move(all), operand[rank]);
  Tensor result;
  result.fill(all);
  return result;
}

}  // namespace

Ref Function::Append(Instruction instruction) {
  instructions.push_back(std::move(instruction));
  return static_cast<Ref>(instructions.size()) - 1;
}

Ref Function::Parameter(int words) {
  const int number = static_cast<int>(parameters.size());
  return parameters.emplace_back(Append({Opcode::kParameter, {}, {words}, number}));
}

Ref Function::Add(Ref a, Ref b) { return Append({Opcode::kAdd, {a, b}, {words(a)}}); }

Ref Function::MatMul(Ref matrix, Ref vector) {
  return Append({Opcode::kMatMul, {matrix, vector}, {words(matrix) / words(vector)}});
}

Ref Function::Tuple(const std::vector<Ref>& tensors) {
  Instruction tuple{Opcode::kTuple, tensors};
  for (const Ref tensor : tensors) tuple.shape.push_back(words(tensor));
  return Append(std::move(tuple));
}

Ref Function::Get(Ref tuple, int element) {
  return Append({Opcode::kGet, {tuple}, {instructions[tuple].shape[element]}, element});
}

Ref Function::Loop(Ref tuple, int trips, Function body) {
  auto shared = std::make_shared<const Function>(std::move(body));
  return Append({Opcode::kLoop, {tuple}, instructions[tuple].shape, trips, std::move(shared)});
}

Ref Function::AllGather(Ref shard) {
  return Append({Opcode::kAllGather, {shard}, {words(shard) * kRanks}});
}

Ref Function::AllReduce(Ref tensor) {
  return Append({Opcode::kAllReduce, {tensor}, {words(tensor)}});
}

std::vector<Tensor> Compute(const Instruction& instruction, std::vector<Tensor> operands) {
  switch (instruction.opcode) {
    case Opcode::kAdd:
      return {OnEachRank(operands, Sum)};
    case Opcode::kMatMul:
      return {OnEachRank(operands, Product)};
    case Opcode::kAllGather:
      return {AcrossRanks(operands[0], Joined)};
    case Opcode::kAllReduce:
      return {AcrossRanks(operands[0], Sum)};
    case Opcode::kParameter:
    case Opcode::kGet:
      return {operands[instruction.number]};
    case Opcode::kLoop:
      for (int trip = 0; trip < instruction.number; ++trip) {
        operands = Evaluate(*instruction.body, operands);
      }
      break;
    case Opcode::kTuple:
      break;
  }
  return operands;
}

std::vector<Tensor> Evaluate(const Function& function, const std::vector<Tensor>& arguments) {
  std::vector<std::vector<Tensor>> values;
  for (const Instruction& instruction : function.instructions) {
    std::vector<Tensor> operands;
    if (instruction.opcode == Opcode::kParameter) operands = arguments;
    for (const Ref operand : instruction.operands) {
      operands.insert(operands.end(), values[operand].begin(), values[operand].end());
    }
    values.push_back(Compute(instruction, std::move(operands)));
  }
  return values.back();
}

}  // namespace toy
