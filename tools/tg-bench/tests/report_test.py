import sys
import tempfile
import unittest
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "peers"))
import report


class Sections(unittest.TestCase):
    def replaced(self, text, name):
        with tempfile.TemporaryDirectory() as folder:
            page = Path(folder, "page.md")
            page.write_text(text)
            report.replace_section(page, name, "new")
            return page.read_text()

    def test_only_the_named_one_changes(self):
        rest = "<!-- end -->\nprose\n<!-- b -->\nkept\n<!-- end -->\n"
        for old in ("", "old\n"):
            page = self.replaced(f"<!-- a -->\n{old}{rest}", "a")
            self.assertEqual(page, f"<!-- a -->\nnew\n{rest}")

    def test_a_missing_one_is_an_error(self):
        with self.assertRaisesRegex(ValueError, "no place for the table of b"):
            self.replaced("<!-- a -->\n<!-- end -->\n", "b")


unittest.main()
