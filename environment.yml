# From the repository's root: conda env create --file environment.yml
name: recsys
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11,<3.14
  - make
  - pip
  - wheel
  # The package
  - filelock>=3.13
  - matplotlib-base>=3.8
  - numba>=0.60
  - numpy>=2.0
  - pandas>=2.2
  - pooch>=1.8
  - psutil>=5.9
  - pyarrow>=16
  - python-calamine>=0.3
  - python-tzdata
  - pytorch-cpu>=2.4
  - safetensors>=0.4
  - scipy>=1.13
  - seaborn-base>=0.13
  - threadpoolctl>=3.1
  - tqdm>=4.66
  - typer>=0.12
  # The book
  - ipykernel>=6.29
  - jupyter-book>=1.0.4,<2
  - jupyterlab>=4
  - jupytext>=1.16
  - papermill>=2.6
  - pylatexenc>=2.10
  - sympy>=1.13
  # The tests
  - dask-core>=2024.8
  - distributed>=2024.8
  - hypothesis>=6.100
  - joblib
  - mypy>=1.11
  - nbval>=0.11
  - openpyxl>=3.1
  - pytest>=8
  - pytest-xdist
  - ruff>=0.6
  - scikit-learn>=1.4
  - pip:
      - clevercsv>=0.8
      - myfm>=0.4
      - setuptools<80
      - sphinx-mathjax-offline
      - sphinx-proof
      - -e .
