# One file for CPU and CUDA machines: the solver picks CUDA builds where it finds an NVIDIA driver.
name: hvsarn
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python >=3.11,<3.13
  - pytorch >=2.6
  - torchvision
  - detectron2 >=0.6
  - fasttext
  - gensim >=4.4
  - h5py
  - ffmpeg >=6  # only for making test clips
  - pip
  - pip:
      - decord
      - snakemake >=9
      - snakemake-executor-plugin-slurm >=2.8
      - pytest
