// BIRD for one variant, with the variables and priors that the paper lists: the baseline for speed.
data {
  int<lower=1> N_DNA;
  array[N_DNA] int<lower=0> a, b;  // alt and ref reads
  int<lower=1> N_RNA;
  array[N_RNA] int<lower=0> k, m;
}
transformed data {
  array[N_DNA] int dna_reads;
  array[N_RNA] int rna_reads;
  for (j in 1:N_DNA) dna_reads[j] = a[j] + b[j];
  for (i in 1:N_RNA) rna_reads[i] = k[i] + m[i];
}
parameters {
  real<lower=0, upper=1> p;
  real<lower=0> s;
  real<lower=0> theta;
  real<lower=2> c;
  vector<lower=0, upper=1>[N_RNA] qi;
}
model {
  real q = theta * p / (1 - p + theta * p);
  a ~ binomial(dna_reads, p);
  s ~ gamma(1.1, 3);
  theta ~ lognormal(0, s);
  c ~ gamma(1.1, 0.0005);
  qi ~ beta(q * (c - 2) + 1, (1 - q) * (c - 2) + 1);
  k ~ binomial(rna_reads, qi);
}
