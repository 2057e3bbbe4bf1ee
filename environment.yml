# From the repository's root: conda env create --file environment.yml
name: recsys
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.14
  - make
  - pip
  - pytorch-cpu
  - pip:
      - -e .[book,lab,test]
