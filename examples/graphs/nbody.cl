// One work-item for each body. A group reads the others a tile at a time, through local memory.
// `softening` is added to squared distances, so that a body does not pull itself, and near ones stay finite.
kernel void gravity(const global float4 *bodies, int count, float softening, local float4 *tile,
                    global float *accelerations) {
  const int body = get_global_id(0), item = get_local_id(0), size = get_local_size(0);
  const float3 here = bodies[min(body, count - 1)].xyz;
  float3 pull = 0;
  for (int first = 0; first < count; first += size) {
    tile[item] = first + item < count ? bodies[first + item] : (float4)0; // past the end, bodies without mass
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = 0; i < size; i++) {
      const float3 towards = tile[i].xyz - here;
      const float nearness = rsqrt(dot(towards, towards) + softening);
      pull += tile[i].w * nearness * nearness * nearness * towards;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  if (body < count) vstore3(pull, body, accelerations);
}
