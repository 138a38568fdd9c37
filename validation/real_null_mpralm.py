"""mpralm (Myint et al. 2019) as a peer. It needs R with Bioconductor's mpra package."""

import shutil
import subprocess
from functools import cache
from io import StringIO

import numpy as np

# The allelic comparison of its documentation. Columns arrive as DNA ref, DNA alt, RNA ref and RNA alt.
_SCRIPT = """
suppressMessages(library(mpra))
counts <- unname(as.matrix(read.table(file("stdin"))))
n <- ncol(counts) / 4
ids <- sprintf("v%07d", seq_len(nrow(counts)))
columns <- function(from) structure(counts[, from + 1:(2 * n)], dimnames = list(ids, paste0("s", 1:(2 * n))))
set <- MPRASet(DNA = columns(0), RNA = columns(2 * n), eid = ids)
fit <- mpralm(set, cbind(1, rep(0:1, each = n)), aggregate = "none", block = rep(1:n, 2),
              model_type = if (n > 2) "corr_groups" else "indep_groups", plot = FALSE)
writeLines(format(fit$p.value[ids, 2]))
"""


@cache
def is_installed():
    """Return whether R can load the mpra package."""
    command = ["Rscript", "-e", "library(mpra)"]
    return bool(shutil.which("Rscript")) and subprocess.run(command, capture_output=True).returncode == 0


def can_test(counts):
    """Return whether `counts` has the two or more DNA and RNA sample pairs that mpralm needs."""
    return counts.dna.ref.shape[1] == counts.rna.ref.shape[1] > 1


def compute_p_values(counts):
    """Return mpralm's p-values, with NaN where a library lacks an allele, which can abort its fit."""
    matrices = [counts.dna.ref, counts.dna.alt, counts.rna.ref, counts.rna.alt]
    rows, table = np.all([matrix.any(axis=1) for matrix in matrices], axis=0), StringIO()
    np.savetxt(table, np.hstack(matrices)[rows], "%d")
    process = subprocess.run(
        ["Rscript", "-e", _SCRIPT], input=table.getvalue(), capture_output=True, text=True, check=True
    )
    p_values = np.full(len(counts), np.nan)
    p_values[rows] = np.genfromtxt(StringIO(process.stdout), missing_values="NA")
    return p_values
