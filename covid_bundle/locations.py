"""Where our own files are."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent  # the Deploy app reaches it through a link

# A wheel carries configs/ and models/ inside the package; in a checkout they lie beside it.
BUNDLE_ROOT = _PACKAGE / "bundle" if (_PACKAGE / "bundle").is_dir() else _PACKAGE.parent
CONFIGS = BUNDLE_ROOT / "configs"
PICTURE_CHECK = BUNDLE_ROOT / "models" / "picture_check.onnx"
RECIPES = CONFIGS / "recipes"
