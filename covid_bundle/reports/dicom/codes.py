"""The coded concepts that we use: DICOM's, SNOMED CT's and RadLex's where they have one, and else our own."""

from highdicom.sr import CodedConcept
from pydicom.sr.coding import Code

SCHEME = "99COVIDBUNDLE"

VOLUME = Code("118565006", "SCT", "Volume")
MILLILITRE = Code("ml", "UCUM", "milliliter")
PERCENT = Code("%", "UCUM", "Percent")
LUNG = Code("39607008", "SCT", "Lung")
SIDES = {"right": Code("24028007", "SCT", "Right"), "left": Code("7771000", "SCT", "Left")}
BOTH_SIDES = Code("51440002", "SCT", "Bilateral")
ZONES = {
    "upper": Code("281392002", "SCT", "Upper zone of lung"),
    "middle": Code("281393007", "SCT", "Middle zone of lung"),
    "lower": Code("281394001", "SCT", "Lower zone of lung"),
}
LOBES = {
    "upper": Code("45653009", "SCT", "Upper lobe of lung"),
    "middle": Code("72481006", "SCT", "Middle lobe of right lung"),
    "lower": Code("90572001", "SCT", "Lower lobe of lung"),
}
ANATOMY = Code("91723000", "SCT", "Anatomical Structure")
ABNORMALITY = Code("49755003", "SCT", "Morphologically Abnormal Structure")
GROUND_GLASS = Code("112120", "DCM", "Ground glass opacity")
CONSOLIDATION = Code("RID43255", "RADLEX", "Consolidation")


def own_concept(value: str, meaning: str) -> CodedConcept:
    """A code of our own scheme. Its meaning may be a user's label."""
    return CodedConcept(value, SCHEME, " ".join(meaning.replace("\\", "/").split())[:64])
