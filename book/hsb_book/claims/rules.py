"""Every claim of both papers, with the rule that decides it. A rule is never changed to change its verdict."""

from hsb_book.claims import du, gong_and_fu

CLAIMS = (*du.claims(), *gong_and_fu.claims())
