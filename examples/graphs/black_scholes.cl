// The chance that a standard normal number is below x.
float normal_below(float x) { return 0.5f * erfc(-x * M_SQRT1_2_F); }

// One work-item for each option.
kernel void price(const global float *spot, const global float *strike, const global float *years, float rate,
                  float volatility, global float *call, global float *put) {
  const size_t i = get_global_id(0);
  const float spread = volatility * sqrt(years[i]), discounted = strike[i] * exp(-rate * years[i]);
  const float d1 = log(spot[i] / discounted) / spread + spread / 2, d2 = d1 - spread;
  const float value = spot[i] * normal_below(d1) - discounted * normal_below(d2);
  call[i] = value;
  put[i] = value - spot[i] + discounted; // put-call parity
}
