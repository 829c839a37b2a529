format: jb-book
root: book/index
parts:
  - caption: Start here
    chapters:
      - file: book/scorecard
      - file: book/method
      - file: notebooks/playground
        title: "Playground"
  - caption: Du's figures
    chapters:
      - file: notebooks/fig1
        title: "Fig. 1: The patches"
      - file: notebooks/fig2
        title: "Fig. 2: Four couplings"
      - file: notebooks/fig3
        title: "Fig. 3: The decision tree"
      - file: notebooks/fig4
        title: "Fig. 4: AHCA, PCS and DFR"
      - file: notebooks/fig5
        title: "Fig. 5: MNIST-CIFAR"
      - file: notebooks/fig6
        title: "Fig. 6: CIFAR-MNIST"
      - file: notebooks/fig7
        title: "Fig. 7: Patch-MNIST"
      - file: notebooks/fig8
        title: "Fig. 8: MNIST-Patch"
      - file: notebooks/fig9
        title: "Fig. 9: Three levels"
      - file: notebooks/fig10
        title: "Fig. 10: After DFR"
      - file: notebooks/fig11
        title: "Fig. 11: Half-inverted MNIST"
      - file: notebooks/fig12
        title: "Fig. 12: The background"
      - file: notebooks/fig13
        title: "Fig. 13: Look-alike digits"
      - file: notebooks/fig14
        title: "Fig. 14: Corruptions"
  - caption: Du's figures, with an MLP
    chapters:
      - file: notebooks/fig15
        title: "Fig. 15: MNIST-CIFAR"
      - file: notebooks/fig16
        title: "Fig. 16: CIFAR-MNIST"
      - file: notebooks/fig17
        title: "Fig. 17: Patch-MNIST"
      - file: notebooks/fig18
        title: "Fig. 18: MNIST-Patch"
      - file: notebooks/fig19
        title: "Fig. 19: Three levels"
      - file: notebooks/fig20
        title: "Fig. 20: The background"
      - file: notebooks/fig21
        title: "Fig. 21: Corruptions"
  - caption: Gong and Fu's figures
    chapters:
      - file: book/slabs
      - file: notebooks/slabs_fig1
        title: "Fig. 1: The datasets"
      - file: notebooks/slabs_fig2
        title: "Fig. 2: Dimensions"
      - file: notebooks/slabs_fig3
        title: "Fig. 3: Size and balance"
      - file: notebooks/slabs_fig4
        title: "Fig. 4: Activations"
      - file: notebooks/slabs_fig5
        title: "Fig. 5: Noise"
      - file: notebooks/slabs_fig6
        title: "Fig. 6: One feature"
      - file: notebooks/slabs_initialization
        title: "Initial weights"
      - file: notebooks/slabs_control
        title: "The missing control"
  - caption: Beyond the papers
    chapters:
      - file: notebooks/pairings
      - file: notebooks/additivity
      - file: notebooks/methods
      - file: notebooks/pretrained
      - file: notebooks/formation
      - file: notebooks/leak
      - file: notebooks/probes
      - file: notebooks/cues
      - file: notebooks/stems
      - file: book/notes
  - caption: Use it
    chapters:
      - file: book/reproduce
      - file: notebooks/own_folder
        title: "Tutorial: your own folder"
      - file: book/own-data
      - file: book/own-models
      - file: book/audit
      - file: book/sweeps
      - file: book/performance
  - caption: Reference
    chapters:
      - file: book/glossary
      - file: book/settings
      - file: book/results
      - file: book/commands
      - file: book/api
      - file: book/architecture
      - file: book/bibliography
