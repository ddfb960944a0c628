"""Detection of a file's format from its first bytes. Known formats that Cuvee cannot read are rejected by name."""

import re
from collections.abc import Mapping
from typing import AnyStr

from cuvee.errors import CuveeError

JSON_IGNORED_TEXT_PATTERN = r"(?:[\s\ufeff]+|(?://|#|```).*)*+"
"""The text that is ignored around JSON documents: whitespace, comments and Markdown code fences."""

_BINARY_SIGNATURES = {
    "Parquet": rb"PAR[1E].*\x00",
    "Feather": rb"ARROW1\x00",
    "Excel": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "SPSS": rb"\$FL[23]@",
    "Stata": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01\x00",
    "SAS": rb"\x00{12}\xc2\xea\x81\x60",
    "SAS transport": rb"HEADER RECORD\*{7}LIB",
}
# The keys of the unsupported formats complete the sentence "This is ...".
_UNSUPPORTED_BINARY_SIGNATURES = {
    "an SQLite database": rb"SQLite format 3\x00",
    "a DuckDB database": rb".{8}DUCK.\x00",
    "an Access database": rb"\x00\x01\x00\x00Standard (Jet|ACE)",
    "a dBase file": rb"[\x03\x30\x83].[\x01-\x0c][\x01-\x1f].{8}\x00\x00",
    "an Avro file": rb"Obj\x01",
    "an ORC file": rb"ORC.{0,20}\x00",
    "a Feather file of version 1": rb"FEA1\x00",
    "an Arrow stream": rb"\xff{4}..\x00\x00",
    "an HDF5 file": rb"\x89HDF",
    "a NetCDF file": rb"CDF[\x01\x02\x05]",
    "a MATLAB file": rb"MATLAB \d\.\d MAT-file",
    "an R data file": rb"RD[XAB][23]\n|X\n\x00\x00",
    "a NumPy array": rb"\x93NUMPY",
    "a Python pickle": rb"\x80[\x02-\x05]",
    "an SPSS portable file": rb".{0,300}SPSS PORT FILE",
    "a Cuvee model": rb'.{8}\{"__metadata__":\{"cuvee"',
    "a Zstandard file": rb"\x28\xb5\x2f\xfd",
    "an LZ4 file": rb"\x04\x22\x4d\x18",
    "a 7-Zip archive": rb"7z\xbc\xaf",
    "a RAR archive": rb"Rar!\x1a",
    "a tar archive": rb".{257}ustar[\x00 ]",
    "a PDF document": rb"%PDF-\d",
    "an RTF document": rb"\{\\rtf",
    "a PNG image": rb"\x89PNG",
    "a JPEG image": rb"\xff\xd8\xff",
    "a GIF image": rb"GIF8[79]a",
}
_TEXT_SIGNATURES = {
    "JSON": JSON_IGNORED_TEXT_PATTERN
    + r'(\{\s*(("([^"\\]|\\.)*"|\'.*?\')\s*:|\})|\[\s*([\[{"\]]|[-\d.,\s]*\]\s*\Z|\Z))',
    "ARFF": r"(?i)(\s*%.*\n)*+\s*@relation\b",
}
_UNSUPPORTED_TEXT_SIGNATURES = {
    "a web page in HTML": r"(?is)\s*(<\?xml[^>]*>\s*)?(<!--.*?-->\s*)?"
    r"<(!doctype html|html|head|body|table|meta|style|div)[\s>]",
    "an XML document": r"\s*<(\?xml|!--|!DOCTYPE|([\w:.-]+)(\s[^<>]*)?>\s*<[\w:.-]+[\s>/](?s:.*)(</|/>))",
    "a libsvm file": r"(?=(?s:.*?):(?!\d\d\s))"  # Excludes text whose only colons are in times of day.
    r"(#.*\n)*+([-+\d.,eE]*([ \t]+(qid|\d+):[-+\d.eE]+)*[ \t]*(#.*)?\r?\n){0,9}"
    r"[-+\d.,eE]+([ \t]+qid:\d+)?([ \t]+\d+:[-+\d.eE]+(?=\s|\Z)){2}",
    "a Matrix Market file": r"%%MatrixMarket",
    "an SQL dump": r"(?i)(\s*(--|/\*).*\n)*+\s*(create (table|database) .*[(;]|insert into .* values|"
    r"drop table .*;|begin transaction;|pragma .*;|set \w+ ?=.*;)",
    "a YAML document": r"(---\s*\n)?- [\w ]+: .*\n +[\w ]+: ",
    "a Git LFS pointer, not the data that it stands for": r"version https://git-lfs",
}


def detect_binary_format(prefix: bytes) -> str | None:
    """Return the binary format of a file that starts with `prefix`, or None if the file may be text."""
    if unsupported_name := _match_signature(_UNSUPPORTED_BINARY_SIGNATURES, prefix, re.DOTALL):
        raise build_unsupported_format_error(unsupported_name)
    return _match_signature(_BINARY_SIGNATURES, prefix, re.DOTALL)


def detect_text_format(prefix: str) -> str:
    """Return "JSON", "ARFF" or, for delimited text, "text", for a file that starts with `prefix`."""
    if unsupported_name := _match_signature(_UNSUPPORTED_TEXT_SIGNATURES, prefix):
        raise build_unsupported_format_error(unsupported_name)
    return _match_signature(_TEXT_SIGNATURES, prefix) or "text"


def _match_signature(signatures: Mapping[str, AnyStr], prefix: AnyStr, flags: int = re.NOFLAG) -> str | None:
    """Return the key of the first pattern in `signatures` that matches the start of `prefix`, or None."""
    return next((name for name, pattern in signatures.items() if re.match(pattern, prefix, flags)), None)


def build_unsupported_format_error(name: str) -> CuveeError:
    """Build the error for an unsupported format. `name` includes its article, as in "an Avro file"."""
    return CuveeError(f"This is {name}, which Cuvee does not read. Save the table as CSV or Parquet.")
