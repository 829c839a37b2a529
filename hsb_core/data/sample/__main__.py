from hsb_core.data.sample import SHAPES, write

for dataset in SHAPES:
    write(dataset)
