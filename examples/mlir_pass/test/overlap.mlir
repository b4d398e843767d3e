// Two sharded layers. With room for both weights, the second gather runs beside the first matmul.

// RUN: %opt %s --pass-pipeline='builtin.module(func.func(dovetail-overlap{memory-limit=1GiB report}))' 2>&1 | FileCheck %s --check-prefix=ROOMY
// RUN: %opt %s --pass-pipeline='builtin.module(func.func(dovetail-overlap{memory-limit=192MiB report}))' 2>&1 | FileCheck %s --check-prefix=TIGHT
// RUN: not %opt %s --pass-pipeline='builtin.module(func.func(dovetail-overlap{memory-limit=100MiB}))' 2>&1 | FileCheck %s --check-prefix=SMALL
// RUN: not %opt %s --pass-pipeline='builtin.module(func.func(dovetail-overlap{memory-limit=lots}))' 2>&1 | FileCheck %s --check-prefix=TYPO

// ROOMY: remark: simulated step
// ROOMY: mesh.all_gather %arg1
// ROOMY-NOT: linalg.matmul
// ROOMY: mesh.all_gather %arg2
// ROOMY: linalg.matmul
// ROOMY: async.await
// ROOMY: linalg.matmul

// TIGHT: remark: {{.*}} peak 192.00 MiB -> 192.00 MiB
// TIGHT: mesh.all_gather %arg1
// TIGHT: linalg.matmul
// TIGHT: mesh.all_gather %arg2

// SMALL: error: {{.*}}100.00 MiB
// TYPO: error: {{.*}}lots

!shard = tensor<1024x4096xf32>
!weight = tensor<4096x4096xf32>
!rows = tensor<2048x4096xf32>
mesh.mesh @ring(shape = 4)

func.func @layers(%x: !rows, %shard1: !shard, %shard2: !shard) -> !rows {
  %t1, %f1 = async.execute -> !async.value<!weight> {
    %0 = mesh.all_gather %shard1 on @ring mesh_axes = [0] gather_axis = 0 : !shard -> !weight
    async.yield %0 : !weight
  }
  %w1 = async.await %f1 : !async.value<!weight>
  %y1 = linalg.matmul ins(%x, %w1 : !rows, !weight) outs(%x : !rows) -> !rows
  %t2, %f2 = async.execute -> !async.value<!weight> {
    %0 = mesh.all_gather %shard2 on @ring mesh_axes = [0] gather_axis = 0 : !shard -> !weight
    async.yield %0 : !weight
  }
  %w2 = async.await %f2 : !async.value<!weight>
  %y2 = linalg.matmul ins(%y1, %w2 : !rows, !weight) outs(%x : !rows) -> !rows
  return %y2 : !rows
}
