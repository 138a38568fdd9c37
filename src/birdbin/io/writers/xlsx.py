"""A writer of xlsx (ECMA-376) that builds each sheet's XML with column expressions, not cell by cell.

A cell is a number or an inline string, and never a formula or a link, so users' text stays inert.
"""

import zipfile
from collections.abc import Iterable, Iterator, Mapping
from typing import IO
from xml.sax.saxutils import quoteattr

import polars as pl

_BATCH_CELL_COUNT = 500_000
_SCHEMAS = "http://schemas.openxmlformats.org"
_MAIN = f'xmlns="{_SCHEMAS}/spreadsheetml/2006/main"'
_RELATIONSHIPS = f"{_SCHEMAS}/officeDocument/2006/relationships"
_MEDIA_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml"
_FONT = '<sz val="11"/><name val="Calibri"/>'
_STYLES = (
    f'<styleSheet {_MAIN}><fonts count="2"><font>{_FONT}</font><font><b/>{_FONT}</font></fonts>'
    '<fills count="2"><fill><patternFill patternType="none"/></fill>'
    '<fill><patternFill patternType="gray125"/></fill></fills><borders count="1"><border/></borders>'
    '<cellStyleXfs count="1"><xf/></cellStyleXfs>'
    '<cellXfs count="2"><xf xfId="0"/><xf xfId="0" fontId="1" applyFont="1"/></cellXfs>'
    '<cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles></styleSheet>'
)
_BOLD = ' s="1"'
_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"} | {
    chr(code): f"_x{code:04X}_" for code in (*range(9), *range(11, 32), 0xFFFE, 0xFFFF)
}


def write_xlsx(sheets: Mapping[str, pl.DataFrame], stream: IO[bytes]) -> None:
    """Write each of `sheets` below a bold, frozen header with filters. Equal sheets give equal bytes."""
    paths = [f"worksheets/sheet{number}.xml" for number in range(1, len(sheets) + 1)]
    kinds = dict.fromkeys(paths, "worksheet") | {"styles.xml": "styles"}
    overrides = "".join(
        f'<Override PartName="/xl/{path}" ContentType="{_MEDIA_TYPE}.{kind}+xml"/>'
        for path, kind in (kinds | {"workbook.xml": "sheet.main"}).items()
    )
    entries = "".join(
        f'<sheet name={quoteattr(name)} sheetId="{n}" r:id="rId{n}"/>' for n, name in enumerate(sheets, 1)
    )
    parts: dict[str, Iterable[str]] = {
        "[Content_Types].xml": [
            f'<Types xmlns="{_SCHEMAS}/package/2006/content-types"><Default Extension="rels" '
            'ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
            f'<Default Extension="xml" ContentType="application/xml"/>{overrides}</Types>'
        ],
        "_rels/.rels": [_format_relationships({"xl/workbook.xml": "officeDocument"})],
        "xl/workbook.xml": [
            f'<workbook {_MAIN} xmlns:r="{_RELATIONSHIPS}"><bookViews><workbookView/></bookViews>'
            f"<sheets>{entries}</sheets></workbook>"
        ],
        "xl/_rels/workbook.xml.rels": [_format_relationships(kinds)],
        "xl/styles.xml": [_STYLES],
    } | {f"xl/{path}": _iter_sheet_xml(table) for path, table in zip(paths, sheets.values(), strict=True)}
    # Spreadsheets read ZIP64 less reliably, so it is used only where a sheet might pass 2 GB.
    is_large = any(60 * t.height * t.width + 7 * t.estimated_size() > 2**31 for t in sheets.values())
    with zipfile.ZipFile(stream, "w") as archive:
        for path, chunks in parts.items():
            info = zipfile.ZipInfo(path)  # Its default date is fixed.
            info.compress_type, info.compress_level = zipfile.ZIP_DEFLATED, 1
            with archive.open(info, "w", force_zip64=is_large) as member:
                member.write(b'<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n')
                member.writelines(chunk.encode() for chunk in chunks)


def _format_relationships(kinds: Mapping[str, str]) -> str:
    entries = "".join(
        f'<Relationship Id="rId{number}" Type="{_RELATIONSHIPS}/{kind}" Target="{path}"/>'
        for number, (path, kind) in enumerate(kinds.items(), 1)
    )
    return f'<Relationships xmlns="{_SCHEMAS}/package/2006/relationships">{entries}</Relationships>'


def _iter_sheet_xml(table: pl.DataFrame) -> Iterator[str]:
    extent = f"A1:{_format_column(table.width)}{len(table) + 1}"
    widths = "".join(
        f'<col min="{n}" max="{n}" width="{max(12, min(40, len(name) + 4))}" customWidth="1"/>'
        for n, name in enumerate(table.columns, 1)
    )
    header = pl.select(_format_text(pl.lit(pl.Series(table.columns)), _BOLD).str.join()).item()
    yield (
        f'<worksheet {_MAIN}><dimension ref="{extent}"/><sheetViews><sheetView workbookViewId="0">'
        '<pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" state="frozen"/></sheetView></sheetViews>'
        f"<cols>{widths}</cols><sheetData><row>{header}</row>"
    )
    # Rows and cells have no references, which halves the XML, so an empty cell is written too.
    cells = [_format_cell(pl.nth(i), dtype).fill_null("<c/>") for i, dtype in enumerate(table.dtypes)]
    rows = pl.concat_str(pl.lit("<row>"), *cells, pl.lit("</row>")).str.join()
    for batch in table.iter_slices(max(1, _BATCH_CELL_COUNT // table.width)):
        yield batch.select(rows).item()
    yield f'</sheetData><autoFilter ref="{extent}"/></worksheet>'


def _format_cell(value: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    if not dtype.is_numeric():
        return _format_text(value.cast(pl.String))
    number = pl.concat_str(pl.lit("<c><v>"), value, pl.lit("</v></c>"))
    if not dtype.is_float():
        return number
    return pl.when(~value.is_finite()).then(pl.lit('<c t="e"><v>#NUM!</v></c>')).otherwise(number)


def _format_text(text: pl.Expr, attributes: str = "") -> pl.Expr:
    """Escape markup, control characters, and text that would be read as the escape of a character."""
    escaped = text.str.replace_all(r"_(x[0-9A-Fa-f]{4}_)", "_x005F_${1}").str.replace_many(_ESCAPES)
    start = f'<c t="inlineStr"{attributes}><is><t xml:space="preserve">'
    return pl.concat_str(pl.lit(start), escaped, pl.lit("</t></is></c>"))


def _format_column(number: int) -> str:
    """Return the letters of the 1-based column `number`."""
    quotient, remainder = divmod(number - 1, 26)
    return (_format_column(quotient) if quotient else "") + chr(ord("A") + remainder)
