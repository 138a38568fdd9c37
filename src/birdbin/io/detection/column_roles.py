"""The conventional names of annotation columns, by role."""

from collections.abc import Iterable

from birdbin.io.detection.sample_names import normalize_name, parse_count_name

# Normalized names. If a table has several names of one role, the first listed has priority.
NAMES_BY_ROLE = {
    role: names.split()
    for role, names in {
        "variant": "variant variantid variantname varid var snp snpid snpname rsid rs site siteid spdi id "
        "marker construct constructid element elementid name",
        "oligo": "oligo oligoname oligoid insert tile seqid sequenceid name id element",
        "allele": "allele alleles alleletype allelelabel allelename refalt reforalt",
        "barcode": "barcode barcodes bc barcodeid barcodeseq barcodesequence tag",
        "barcode number": "nbc nbcs nbarcodes numbarcodes barcodecount nobsbc barcodenumber ntags",
        "replicate": "replicate rep replicateid repid replicatenumber biorep biologicalreplicate",
        "sample": "sample sampleid samplename individual donor library",
        "material": "material molecule type sampletype librarytype nucleicacid",
        "condition": "condition treatment celltype cellline tissue timepoint",
        "count": "count counts reads readcount readcounts rawcount rawcounts nreads n umis umicount value",
        "chromosome": "chrom chr chromosome contig chrm seqnames seqname chrname",
        "position": "pos position location snppos bp coordinate refcoord",
        "start": "start chromstart",
        "end": "end chromend stop",
        "width": "width",
        "ref allele": "refallele referenceallele ref reference refbase",
        "alt allele": "altallele alternativeallele alternateallele alt alternative alternate altbase",
        "ref oligo": "refoligo oligoref refid refname ref reference",
        "alt oligo": "altoligo oligoalt altid altname alt alternative alternate",
        "total": "totalcount totalcounts total totalreads depth coverage n",
        "region": "region regionid gene geneid genename genesymbol peak peakid feature",
        "genotype": "genotype gt",
        "phase set": "phaseset ps phaseblock",
        "expected alt fraction": "expected expectedfraction expectedaltfraction expectedalt expectedfrac "
        "dnafraction gdnafraction dnaaltfraction gdnaaltfraction",
        "expected ref fraction": "raf expectedreffraction expectedref dnareffraction gdnareffraction",
        "dosage": "bad dosage",
    }.items()
}
_KNOWN_NAMES = {name for names in NAMES_BY_ROLE.values() for name in names} | {"m", "xm", "format"}


def find_column(columns: Iterable[str], role: str) -> str | None:
    """Return the one of `columns` that has `role`, a key of `NAMES_BY_ROLE`, or None."""
    by_normalized_name = {normalize_name(column): column for column in reversed(list(columns))}
    return next(
        (by_normalized_name[name] for name in NAMES_BY_ROLE[role] if name in by_normalized_name), None
    )


def is_known_name(cell: str) -> bool:
    """Return whether `cell` is a conventional name of an annotation or count column."""
    if normalize_name(cell) in _KNOWN_NAMES:
        return True
    name = parse_count_name(cell)
    return bool(name.material or name.allele)
