# Element activity by mpralm (Myint et al. 2019) and BCalm.
# Arguments: tables with name, Barcode, label, dna_count_N and rna_count_N. Prints one table for all of them.
suppressMessages(library(BCalm))

# The ratio summed over barcodes, with a moderated t-test against the mean of the controls.
run_mpralm <- function(counts, labels) {
  select <- function(prefix) unname(as.matrix(counts[startsWith(names(counts), prefix)]))
  dna <- rowsum(select("dna"), counts$name)
  rna <- rowsum(select("rna"), counts$name)
  colnames(dna) <- colnames(rna) <- paste0("s", seq_len(ncol(dna)))
  set <- mpra::MPRASet(DNA = dna, RNA = rna, eid = rownames(dna))
  fit <- mpra::mpralm(set, matrix(1, ncol(dna)), aggregate = "none", model_type = "indep_groups", plot = FALSE)
  effect <- fit$coefficients[, 1]
  statistic <- (effect - mean(effect[labels[names(effect)] == "negative"])) / sqrt(fit$s2.post)
  2 * pt(-abs(statistic / fit$stdev.unscaled[, 1]), fit$df.total)
}

# Barcodes as replicates, tested against the controls' 2.5th and 97.5th percentiles.
run_bcalm <- function(counts, labels) {
  counts$label <- NULL
  dna <- create_dna_df(counts, id_column_name = "name")
  rna <- create_rna_df(counts, id_column_name = "name")
  set <- MPRASet(DNA = dna, RNA = rna, eid = rownames(dna), barcode = NULL, label = labels[rownames(dna)])
  block <- as.integer(factor(sub("_bc.*", "", colnames(dna))))
  fit <- mpra_treat(fit_elements(set, normalize = TRUE, block = block), neg_label = "negative")
  fit$p.value[, 1]
}

cat("path\tmethod\tname\tp_value\tseconds\n")
for (path in commandArgs(trailingOnly = TRUE)) {
  counts <- read.delim(path)
  labels <- tapply(counts$label, counts$name, `[`, 1)
  methods <- list(mpralm = run_mpralm, BCalm = run_bcalm)
  for (method in names(methods)) {
    seconds <- sum(system.time(p_values <- methods[[method]](counts, c(labels)))[1:2])
    writeLines(paste(path, method, names(p_values), p_values, seconds, sep = "\t"))
  }
}
