// What must stay in order does, though moving it would shorten the step.

// RUN: %opt %s --verify-diagnostics --pass-pipeline='builtin.module(func.func(dovetail-overlap{memory-limit=1GiB}))' | FileCheck %s

!shard = tensor<1024x4096xf32>
!weight = tensor<4096x4096xf32>
!rows = tensor<2048x4096xf32>
mesh.mesh @ring(shape = 4)
func.func private @unknown()

// CHECK-LABEL: @a_call_may_communicate
// CHECK: linalg.matmul
// CHECK: call @unknown
// CHECK: mesh.all_gather
func.func @a_call_may_communicate(%x: !rows, %w0: !weight, %shard1: !shard) -> (!rows, !weight) {
  %y0 = linalg.matmul ins(%x, %w0 : !rows, !weight) outs(%x : !rows) -> !rows
  func.call @consume(%y0) : (!rows) -> ()
  func.call @unknown() : () -> ()
  %t1, %f1 = async.execute -> !async.value<!weight> {
    %0 = mesh.all_gather %shard1 on @ring mesh_axes = [0] gather_axis = 0 : !shard -> !weight
    async.yield %0 : !weight
  }
  %w1 = async.await %f1 : !async.value<!weight>
  return %y0, %w1 : !rows, !weight
}
func.func private @consume(!rows)

// The load would hide the gather, but follows a store of the gathered data. The matmul is free.
// CHECK-LABEL: @memory_effects_keep_their_order
// CHECK: mesh.all_gather
// CHECK: linalg.matmul
// CHECK: async.await
// CHECK: memref.store
// CHECK: memref.load
func.func @memory_effects_keep_their_order(%x: !rows, %w0: !weight, %shard1: !shard,
                                           %cell: memref<f32>, %i: index) -> (f32, !rows) {
  %t1, %f1 = async.execute -> !async.value<!weight> {
    %0 = mesh.all_gather %shard1 on @ring mesh_axes = [0] gather_axis = 0 : !shard -> !weight
    async.yield %0 : !weight
  }
  %w1 = async.await %f1 : !async.value<!weight>
  %corner = tensor.extract %w1[%i, %i] : !weight
  memref.store %corner, %cell[] : memref<f32>
  %loaded = memref.load %cell[] {dovetail.time_ns = 500000} : memref<f32>
  %y0 = linalg.matmul ins(%x, %w0 : !rows, !weight) outs(%x : !rows) -> !rows
  return %loaded, %y0 : f32, !rows
}

// CHECK-LABEL: @a_loop_follows_what_its_body_uses
// CHECK: async.await
// CHECK: scf.for
func.func @a_loop_follows_what_its_body_uses(%x: !rows, %shard1: !shard, %n: index) -> !rows {
  %t1, %f1 = async.execute -> !async.value<!weight> {
    %0 = mesh.all_gather %shard1 on @ring mesh_axes = [0] gather_axis = 0 : !shard -> !weight
    async.yield %0 : !weight
  }
  %w1 = async.await %f1 : !async.value<!weight>
  %last = scf.for %i = %n to %n step %n iter_args(%y0 = %x) -> !rows {
    %y1 = linalg.matmul ins(%y0, %w1 : !rows, !weight) outs(%x : !rows) -> !rows
    scf.yield %y1 : !rows
  } {dovetail.time_ns = 500000}
  return %last : !rows
}

// CHECK-LABEL: @a_start_needs_no_wait
// CHECK: mesh.all_gather
// CHECK: linalg.matmul
func.func @a_start_needs_no_wait(%x: !rows, %w0: !weight, %shard1: !shard)
    -> (!rows, !async.value<!weight>) {
  %y0 = linalg.matmul ins(%x, %w0 : !rows, !weight) outs(%x : !rows) -> !rows
  %t1, %f1 = async.execute -> !async.value<!weight> {
    %0 = mesh.all_gather %shard1 on @ring mesh_axes = [0] gather_axis = 0 : !shard -> !weight
    async.yield %0 : !weight
  }
  return %y0, %f1 : !rows, !async.value<!weight>
}

// expected-warning @below {{not overlapped: a size is dynamic}}
func.func @no_limit_holds_for_unknown_sizes(%x: tensor<?xf32>) -> tensor<?xf32> {
  return %x : tensor<?xf32>
}
