# %% [markdown]
# # The command line
#
# Every command that takes a log also takes [the options for reading one](../book/reading.md). A
# mistake prints one line, exits with a status other than 0, and leaves an existing output as it
# was.

# %% tags=["remove-input"]
from recsys_book.report import page, reference
from recsys_core.auditing.blocks import Heading

for name, (usage, options) in reference.commands().items():
    page.show([Heading(name), usage, (options, "", False)])
