// BIRD (Majoros et al. 2020) for one variant, in coordinates where the posterior is nearly a standard normal.
//
//   p ~ uniform(0, 1)                 DNA alt ~ binomial(DNA reads, p)
//   s ~ gamma(1.1, 3)                 log theta ~ normal(0, s)         logit q = logit p + log theta
//   c ~ gamma(1.1, 0.0005), c > 2     q_i ~ beta(mode q, concentration c)
//                                     RNA alt_i ~ binomial(RNA reads_i, q_i)
//
// 1. Each q_i integrates to a beta-binomial, and s to a prior on t = log theta.
// 2. That prior has a cusp at 0, where trajectories diverge. So the sampler moves u, a copy of t that is
//    stretched about 0 by du/dt = prior(t) / prior(hypot(t, rounding)). The prior of u is then the
//    denominator, which is smooth.
// 3. u and logit p are centred and scaled by approximations of their posterior given c, which removes the
//    funnel between overdispersion and effect. The approximations affect mixing, and never the posterior.
functions {
  // Linear interpolation between the nodes, and linear extrapolation beyond them.
  real interpolate(real x, data vector from, data vector to) {
    int low = 1;
    int high = size(from);
    while (high - low > 1) {
      int middle = (low + high) %/% 2;
      if (from[middle] < x) low = middle;
      else high = middle;
    }
    return to[low] + (x - from[low]) * ((to[high] - to[low]) / (from[high] - from[low]));
  }

  // The variance of the pooled RNA fraction, where `depth` is the read-weighted mean replicate depth.
  real fraction_variance(real c, real fraction, real reads, real depth) {
    return fraction * (1 - fraction) / reads * (c + depth) / (c + 1);
  }
}
data {
  // Counts are reals, since Stan's integers are limited to 2^31.
  real<lower=0> dna_ref;  // summed over replicates
  real<lower=0> dna_alt;
  int<lower=1> replicates;  // of RNA, each with reads
  vector<lower=0>[replicates] rna_ref;
  vector<lower=0>[replicates] rna_alt;
}
transformed data {
  real dna_mean = digamma(dna_alt + 1) - digamma(dna_ref + 1);
  real dna_variance = trigamma(dna_alt + 1) + trigamma(dna_ref + 1);
  vector[replicates] rna_reads = rna_ref + rna_alt;
  real reads = sum(rna_reads);
  real depth = dot_self(rna_reads) / reads;
  real fraction = (sum(rna_alt) + 0.5) / (reads + 1);

  // Initial estimates: c by moments, and the q closest to the DNA frequency that is consistent with RNA.
  real chi_square = sum(square(rna_alt - fraction * rna_reads) ./ rna_reads) / (fraction * (1 - fraction));
  real initial_c = 3 + 1 / (fmax(chi_square - replicates, 0) / (reads - depth + 1) + 0.0005);
  real initial_error = sqrt(fraction_variance(initial_c, (fraction * initial_c + 1) / (initial_c + 2), reads, depth));
  real rna_q = (fraction * initial_c - 1) / (initial_c - 2);
  real initial_q = fmin(fmax(inv_logit(dna_mean), fmin(rna_q, 1) - initial_error), fmax(rna_q, 0) + initial_error);
  real initial_t = logit(initial_q) - dna_mean;
  real rounding = 0.25 * sqrt(fmin(square(initial_error / (initial_q * (1 - initial_q))) + dna_variance, 0.3));

  // The prior of t, and u, at these values of |t|.
  int nodes = 160;
  vector[nodes] log_t = linspaced_vector(nodes, -14, 4.5);
  vector[nodes] log_prior;
  vector[nodes] log_u;
  {
    vector[120] log_s = linspaced_vector(120, -20, 4);
    vector[nodes] step;  // du / dlog(t)
    for (node in 1:nodes) {
      log_prior[node] = log_sum_exp(0.1 * log_s - 3 * exp(log_s) - exp(2 * (log_t[node] - log_s)) / 2);
    }
    for (node in 1:nodes) {
      real log_rounded = interpolate(log(hypot(exp(log_t[node]), rounding)), log_t, log_prior);
      step[node] = exp(log_t[node] + log_prior[node] - log_rounded);
    }
    log_u = log(step[1] + (cumulative_sum(step) - (step[1] + step) / 2) * (log_t[2] - log_t[1]));
  }
}
parameters {
  real raw_c;
  real raw_u;
  real raw_p;
}
transformed parameters {
  // A square, so that the prior's exponential tail becomes a normal one.
  real c = 2 + initial_c * square(log1p_exp(raw_c));
  jacobian += log(log1p_exp(raw_c)) + log_inv_logit(raw_c);
  real log_theta;
  real logit_p;
  {
    // The RNA likelihood of logit q, approximated by one Newton step from the initial estimate.
    real expected = (initial_q * (c - 2) + 1) / c;
    real slope = initial_q * (1 - initial_q) * (c - 2) / c;
    real rna_mean = logit(initial_q) + (fraction - expected) / slope;
    real rna_variance = fraction_variance(c, expected, reads, depth) / square(slope);
    real total_variance = rna_variance + dna_variance;

    // A normal approximates the prior. It widens to a large effect only if RNA is precise enough to show one.
    real effect_variance = 0.2 + square(initial_t) / (1 + rna_variance / (1 + 0.3 * square(initial_t)));
    real data_weight = effect_variance / (effect_variance + total_variance);
    real u_scale = sqrt(data_weight * total_variance);
    real u = data_weight * (rna_mean - dna_mean) + u_scale * raw_u;
    log_theta = (u > 0 ? 1 : -1) * exp(interpolate(log(abs(u)), log_u, log_t));

    // The approximate posterior of logit p from DNA and RNA, given the effect.
    real rna_weight = dna_variance / total_variance;
    real p_scale = sqrt(rna_weight * rna_variance);
    logit_p = dna_mean + rna_weight * (rna_mean - log_theta - dna_mean) + p_scale * raw_p;
    jacobian += log(u_scale * p_scale);
  }
}
model {
  real alpha = inv_logit(logit_p + log_theta) * (c - 2) + 1;
  real beta = inv_logit(-logit_p - log_theta) * (c - 2) + 1;
  c ~ gamma(1.1, 0.0005);
  target += interpolate(log(hypot(log_theta, rounding)), log_t, log_prior);
  target += (dna_alt + 1) * log_inv_logit(logit_p) + (dna_ref + 1) * log1m_inv_logit(logit_p);
  target += sum(lgamma(rna_alt + alpha)) + sum(lgamma(rna_ref + beta)) - sum(lgamma(rna_reads + c))
            - replicates * (lgamma(alpha) + lgamma(beta) - lgamma(c));
}
