"""What laboratories call the columns of their tables. The patterns are for titles as `title_key` gives them."""

import re
from collections.abc import Iterable

from coverslip.tables.cells import title_key

FILE_TITLES = (
    *("file", "file name", "files", "slide", "slide name", "slide id", "image", "image name", "path"),
    *("file path", "file id", "image id", "image file", "image path", "image file name", "slide file", "slide path"),
    *("slide no", "slide number", "wsi", "wsi name", "wsi id", "scan", "photo", "picture"),
    *("datei", "dateiname", "bild", "fichier", "archivo", "файл", "文件", "文件名"),
)
CASE_TITLES = ("case", "case id", "case number", "case no", "patient", "patient id")
LABEL_TITLES = ("label", "labels")
OTHER_TITLES = {
    "folder": ("folder", "folder name", "subfolder", "directory", "ordner"),
    "split": ("split",),
    "lab": ("lab", "laboratory", "labor"),
    "scanner": ("scanner",),
    "stain": ("stain", "staining", "färbung"),
    "mpp": ("mpp", "pixel size", "microns per pixel"),
    "plane": ("plane",),
    "stack": ("stack",),
}

_NUMBER = "(id|ids|identifier|no|nr|n°|nº|№|#|num|number|nummer|code|ref|key|barcode|submitterid|uid|编号|号)?"
_PATIENT = "(patient(s|en|in)?|pat|pt|subject|participant|donor|proband(en)?|person|pa[cz]iente|пациент|患者|病人)"
PATIENT = re.compile(rf"(id|anon|anonymi[sz]ed|study)?{_PATIENT}{_NUMBER}|pid|pseudonym")
CASE = re.compile(rf"(case|cases|fall|cas|caso|случай|病例){_NUMBER}|(case|fall)name")
SPECIMEN = re.compile(rf"(accession|specimen|einsende|eingangs|histo|journal){_NUMBER}")
WHOLE_NAME = re.compile(
    rf"{_PATIENT}('s|’s)?name|name(of|des)(the)?{_PATIENT}|fullname|nomdupatient|фио|(患者|病人)?姓名"
    "|mrn|medicalrecord(no|number)|(hospital|nhs)(no|number)"
)
NAME_PART = re.compile(
    rf"{_PATIENT}?((last|sur|family|first|given|fore|nach|vor|familien)?name|nom|prénom|nombre|apellidos?|фамилия|имя)"
)

DIAGNOSIS = re.compile(
    r"(?!.*(date|datum|year|ageat|ageof)).*(diagnos|diagnós|диагноз|诊断).*"
    "|dx|befund|(ground)?truth|class|klasse|(slide|true|class|image|case)label"
)
# What the sender suspected is often not what the slide shows.
SUSPICION = re.compile("clinical|klinisch|clinique|cl[ií]nic[oa]|suspect|verdacht|referr|provisional|differential|临床")
RESULT = re.compile("result|ergebnis|finding|outcome|status|category|group|type|target|histology|pathology|answer")
CLINICAL = re.compile(
    r"(patient)?(age|alter|sex|gender|geschlecht)(at\w+|in\w+|\(\w+\)|years)?|(body|biopsy|anatomic(al)?|tumou?r)?"
    r"(site|locali[sz]ation|lokalisation|side|organ|tissue|grade|stage)|location|year|jahr|magnification"
    r"|(pcr|koh|culture|kultur)(result|ergebnis)?"
)
IDENTITY = re.compile(
    "name|birth|born|dob|geb|address|adresse|street|zip|post|plz|phone|tel|mail|insur|ssn|mrn|initial|number|nummer"
    r"|(id|no|nr)\Z"
)
# Tables of annotations, measurements, votes and predictions name files too.
NOT_OF_A_MANIFEST = re.compile(
    r"(centroid|center|centre)?[xy](min|max|1|2|µm|px)?|bbox.*|regionshapeattributes|objectid|reader|rater|call"
)


def name_titles(titles: Iterable[str]) -> list[str]:
    """The columns that together hold the patient's name."""
    keys = {title: title_key(title) for title in titles}
    whole = [title for title in keys if WHOLE_NAME.fullmatch(keys[title])]
    return whole[:1] or [title for title in keys if NAME_PART.fullmatch(keys[title])]
