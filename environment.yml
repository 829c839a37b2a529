name: hsb
channels: [conda-forge, nodefaults]
dependencies:
  - python>=3.11
  - anywidget>=0.9
  - filelock>=3.15
  - ipywidgets>=8.1
  - jupyter
  - jupyter-book>=1.0.4,<2
  - matplotlib-base>=3.10
  - numpy>=2
  - pandas>=2.2
  - papermill>=2.6
  - pillow>=11
  - platformdirs
  - pooch>=1.8
  - psutil
  - pydantic>=2.9
  - pytorch>=2.9
  - pyyaml
  - scikit-learn>=1.8
  - scipy
  - seaborn>=0.13
  - threadpoolctl>=3
  - torchvision>=0.24
  - tqdm
  - pip
  - pip:
      - --editable .
