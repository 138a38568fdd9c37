# Times a peer program written in R, and prints the seconds, excluding start-up and input parsing.
# Usage: Rscript peers.R quasar|mpralm|npbin COUNTS.tsv PATH, where PATH is an R library or NPBin's source file.
arguments <- commandArgs(trailingOnly = TRUE)
counts <- read.delim(arguments[2])
peer_path <- arguments[3]
select_counts <- function(pattern) as.matrix(counts[grepl(pattern, names(counts))])
time_expression <- function(code) system.time(code)[["elapsed"]]

time_quasar <- function() {
  library(QuASAR, lib.loc = peer_path)
  cells <- sapply(c("^dna.*ref$", "^dna.*alt$", "^rna.*ref$", "^rna.*alt$"), function(p) rowSums(select_counts(p)))
  cells <- cells[apply(cells, 1, min) >= 5 & cells[, 1] + cells[, 2] >= 100, ]
  time_expression(fitQuasarMpra(cells[, 3], cells[, 4], cells[, 1] / (cells[, 1] + cells[, 2])))
}

time_mpralm <- function() {
  library(mpra, lib.loc = peer_path)
  dna <- unname(select_counts("^dna"))
  rna <- unname(select_counts("^rna"))
  set <- MPRASet(DNA = dna, RNA = rna, eid = as.character(seq_len(nrow(dna))), eseq = NULL, barcode = NULL)
  design <- cbind(intercept = 1, alt = rep(0:1, ncol(dna) / 2))
  replicate <- rep(seq_len(ncol(dna) / 2), each = 2)
  time_expression(mpra::mpralm(set, design, "none", block = replicate, model_type = "corr_groups", plot = FALSE))
}

time_npbin <- function() {
  source(peer_path)
  total <- counts$ref + counts$alt
  alt <- counts$alt[total >= 5]
  total <- total[total >= 5]
  time_expression({
    start <- hist(alt / total, seq(0, 1, length.out = 12), plot = FALSE)$density
    overall <- emBinBspl(alt, total, breaks = 0:10 / 10, k = 4, pi.init = start, ncores = 1,
                         err.max = 1e-3, iter.max = 200)
    null <- estNull(alt, total, overall, init = NULL, iter.max = 200, ncores = 1, ub = log(c(1e4, 1e4)),
                    err.max = 1e-4)
    locfdr2FDR(null$locfdr)
  })
}

elapsed <- get(paste0("time_", arguments[1]))()
cat("\n", elapsed, "\n")
