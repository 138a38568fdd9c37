"""Check that no mutation of a valid input makes a reader crash, hang or exhaust memory.

    python -m validation.fuzz_readers [--seconds 120] [--seed 0] [--case N]

Each case mutates the bytes, lines or cells of one file of a small job, and inspects it. The only accepted
failure is `InvalidInputError`. A case depends only on the seed and its number, so ``--case`` repeats it.
"""

import argparse
import bz2
import faulthandler
import gzip
import io
import random
import re
import resource
import sys
import tempfile
import time
import traceback
import zipfile
from collections import Counter
from collections.abc import Callable
from itertools import count
from pathlib import Path

import polars as pl
from xlsxwriter import Workbook

import birdbin
from birdbin.errors import InvalidInputError
from validation.report import print_table, report_targets

MAX_DATA_BYTES = 3 * 2**30
MAX_CASE_SECONDS = 2  # of CPU time
HANG_TIMEOUT = 120  # seconds

WIDE = "variant chrom pos dna1_ref dna1_alt rna1_ref rna1_alt rna2_ref rna2_alt p|"
WIDE += "a 1 5 9 8 7 6 5 4 .5|b 2 7 1 2 3 4 5 6 1e-9"
SITES = (
    "chrom pos id ref alt genotype ref_count alt_count|1 5 a A G 0/1 9 8|1 9 b C T 1/1 7 6|2 3 c G A 0/1 5 4"
)
BARCODES = "barcode oligo dna_count_1 rna_count_1|AAAA r 1 2|CCCC a 3 4|GGGG s 5 6|TTTT a 7 8"
VCF = (
    "##fileformat=VCFv4.2|#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT s1 s2|"
    "1 5 a A G . PASS . GT:AD 0/1:9,8 0/0:7,0|1 9 . C T,G . . . GT:AD 1/2:0,5,4 ./.:."
)
# The files of each job by option, with a space between cells and a bar between rows.
JOBS: list[dict[str, str]] = [
    {"counts": WIDE},
    {"counts": SITES},
    {"counts": VCF},
    {"counts": "a 1 9 8 2 7 6 5 4|b 1 1 2 1 3 4"},
    {"counts": "variant allele DNA1 RNA1 RNA2|a ref 1 2 3|a alt 4 5 6|b ref 7 8 9|b alt 1 3 5"},
    {"counts": "variant material replicate ref alt|a DNA 1 1 2|a RNA 1 3 4|a RNA 2 5 6|b DNA 1 7 8"},
    {"counts": "id donor condition replicate ref_count alt_count|a x m 1 1 2|a x m 2 3 4|a x d 1 5 6"},
    {"counts": BARCODES, "variant_map": "ID REF ALT|v r,s a|w r a"},
    {"counts": BARCODES, "variant_map": "ID SNP allele window|r v ref left|a v alt left"},
    {"counts": "barcode DNA RNA|AA 1 2|CC 3 4", "variant_map": "barcode variant allele|AA v ref|CC v alt"},
    {"counts": "variant dna_ref dna_alt|a 1 2|b 3 4", "more": "variant rna_ref rna_alt|b 5 6|a 7 8"},
    {"counts": WIDE, "sample_sheet": "sample material replicate dose|dna1 dna 1 0|rna1 rna 1 2|rna2 rna 1 2"},
    {
        "counts": SITES,
        "more": SITES.replace("9 8", "3 2"),
        "sample_sheet": "sample file replicate|x counts 1|y more 2",
    },
]
TOKENS = [
    *(
        b"",
        b"NA",
        b".",
        b"-1",
        b"0",
        b"1e999",
        b"9" * 30,
        b"1,5",
        b"nan",
        b"*",
        b"^a$",
        b"[",
        b"(a;b)",
        b"a,b",
    ),
    *(
        b'"',
        b"#",
        b"\0",
        b"\xff",
        b"\xc3\xa9",
        b"\n",
        b"\r",
        b"\t",
        b";",
        b"x" * 70_000,
        b"Total",
        b"DNA",
        b"ref",
    ),
    *(b"sample", b"status", b"allele", b"variant", b"name", b"key", b"condition", b"replicate", b"row_name"),
]


def mutate_bytes(content: bytes, generator: random.Random) -> bytes:
    """Return `content` truncated, or with a byte, a token or a line replaced, repeated or removed."""
    index, lines = generator.randrange(len(content) + 1), content.split(b"\n")
    tokens = re.split(rb'([\t\n<>"])', content)
    match generator.randrange(10):
        case 0:
            return content[:index]
        case 1:
            return content[:index] + generator.randbytes(1) + content[index + 1 :]
        case 2:
            lines.insert(generator.randrange(len(lines)), generator.choice(lines))
        case 3:
            del lines[generator.randrange(len(lines))]
        case 4:
            column, token = generator.randrange(8), generator.choice(TOKENS)
            rows = [line.split(b"\t") for line in lines[1:] if line]
            lines[1:] = [b"\t".join([*row[:column], token, *row[column + 1 :]]) for row in rows]
        case _:
            tokens[generator.randrange(0, len(tokens), 2)] = generator.choice(
                generator.choice([TOKENS, tokens])
            )
            return b"".join(tokens)
    return b"\n".join(lines)


def encode_workbook(content: bytes, generator: random.Random) -> bytes:
    """Return `content` as a workbook with a merged cell, and usually with one of its parts mutated."""
    original, mutated = io.BytesIO(), io.BytesIO()
    with Workbook(original, {"strings_to_numbers": True, "in_memory": True}) as workbook:
        sheet = workbook.add_worksheet()
        sheet.merge_range("A2:A3", "")
        for index, line in enumerate(content.decode(errors="replace").splitlines()):
            sheet.write_row(index, 0, line.split("\t"))
    with zipfile.ZipFile(original) as source, zipfile.ZipFile(mutated, "w") as archive:
        target = generator.choice([name for name in source.namelist() if name.startswith("xl/")])
        for name in source.namelist():
            part = source.read(name)
            archive.writestr(zipfile.ZipInfo(name), mutate_bytes(part, generator) if name == target else part)
    return mutated.getvalue()


def encode_parquet(content: bytes, generator: random.Random) -> bytes:
    """Return the cells of `content` as a Parquet file."""
    header, *rows = (line.split("\t") for line in content.decode(errors="replace").split("\n"))
    stream = io.BytesIO()
    columns = {name: [row[i] for row in rows if len(row) >= len(header)] for i, name in enumerate(header)}
    pl.DataFrame(columns, dict.fromkeys(columns, pl.String)).write_parquet(stream)
    return stream.getvalue()


ENCODERS: list[Callable[[bytes, random.Random], bytes]] = [
    encode_workbook,
    encode_parquet,
    lambda content, _: gzip.compress(content, mtime=0),
    lambda content, _: bz2.compress(content),
    lambda content, _: content.replace(b"\t", b","),
    lambda content, _: content.decode(errors="replace").encode("utf-16"),
]


def write_case(directory: Path, generator: random.Random) -> dict[str, Path]:
    """Write the files of a random job, one of them mutated, and return their paths by option."""
    job = generator.choice(JOBS)
    target = generator.choice(list(job))
    for name, text in job.items():
        content = text.replace(" ", "\t").replace("|", "\n").encode() + b"\n"
        if name == target:
            for _ in range(generator.choice([0, 1, 1, 1, 2])):
                content = mutate_bytes(content, generator)
            if generator.random() < 0.3:
                content = generator.choice(ENCODERS)(content, generator)
                content = mutate_bytes(content, generator) if generator.random() < 0.3 else content
        (directory / name).write_bytes(content)
    return {name: directory / name for name in job}


def run_case(paths: dict[str, Path], job: str | None) -> str:
    """Inspect the files `paths` for `job`, and return the outcome."""
    sources = [paths.pop(name) for name in ("counts", "more") if name in paths]
    started = time.process_time()
    try:
        outcome = "read" if birdbin.inspect(sources, job=job, **paths)["understood"] else "refused"
    except InvalidInputError:
        outcome = "refused"
    except (Exception, pl.exceptions.PanicException) as error:
        frame = [f for f in traceback.extract_tb(error.__traceback__) if "birdbin" in f.filename][-1]
        return f"crash: {type(error).__name__} at {Path(frame.filename).name}:{frame.lineno}"
    return "slow" if time.process_time() - started > MAX_CASE_SECONDS else outcome


def main() -> int:
    """Run cases for the requested CPU time, and print the number and the first case of each outcome."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=120)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--case", type=int, help="Run only this case, and keep its files.")
    arguments = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_DATA, (MAX_DATA_BYTES, MAX_DATA_BYTES))
    outcomes, first_cases = Counter[str](), dict[str, int]()
    with tempfile.TemporaryDirectory(delete=arguments.case is None) as directory:
        print(f"The files of the current case are in {directory}.", flush=True)
        for case in count() if arguments.case is None else [arguments.case]:
            faulthandler.dump_traceback_later(HANG_TIMEOUT, exit=True)
            generator = random.Random(f"{arguments.seed} {case}")
            job = generator.choice([None, None, None, "effects", "imbalance", "estimate-activity"])
            outcome = run_case(write_case(Path(directory), generator), job)
            outcomes[outcome] += 1
            first_cases.setdefault(outcome, case)
            if time.process_time() > arguments.seconds:
                break
    print_table(
        "Outcomes", ["Outcome", "Cases", "First"], ((o, n, first_cases[o]) for o, n in outcomes.items())
    )
    return report_targets({"No case crashes or is slow": outcomes.keys() <= {"read", "refused"}})


if __name__ == "__main__":
    sys.exit(main())
