format: jb-book
root: book/intro
# A part is numbered whole or not at all. So a paper's opening page, which is no chapter, stands
# alone under the caption, and its chapters follow as a part that has none.
parts:
  - caption: The baseline
    numbered: 1
    chapters:
      - file: book/baseline/transformer
  - caption: Simplified blocks
    chapters:
      - file: book/simplified/the-paper
  - numbered: 1
    chapters:
      - file: book/simplified/why-deep-transformers-collapse
      - file: book/simplified/taking-the-block-apart
      - file: book/simplified/does-it-hold
  - caption: Tokenformer
    chapters:
      - file: book/tokenformer/the-paper
  - numbered: 1
    chapters:
      - file: book/tokenformer/parameters-as-tokens
      - file: book/tokenformer/growing-a-model
      - file: book/tokenformer/new-tokens-for-a-new-task
  - caption: AltUp
    chapters:
      - file: book/altup/the-paper
  - numbered: 1
    chapters:
      - file: book/altup/predict-compute-correct
      - file: book/altup/is-wider-for-free
      - file: book/altup/altup-in-real-models
  - caption: Judging an idea
    numbered: 1
    chapters:
      - file: book/judging/counting-the-cost
      - file: book/judging/comparing-fairly
  - caption: Beyond the papers
    numbered: 1
    chapters:
      - file: book/beyond/all-three-at-once
      - file: book/beyond/test-your-own-idea
  - caption: Results
    chapters:
      - file: book/scoreboard
  - caption: Labs
    chapters:
      - file: book/labs/lab1
      - file: book/labs/lab2
      - file: book/labs/lab3
      - file: book/labs/lab4
      - file: book/labs/lab5
      - file: book/labs/guide
  - caption: Reference
    chapters:
      - file: book/reference/terms
      - file: book/reference/bibliography
      - file: book/reference/api
      - file: book/reference/models
      - file: book/reference/layers
      - file: book/reference/command-line
      - file: book/reference/training
      - file: book/reference/data
      - file: book/reference/checkpoints
      - file: book/reference/comparing
      - file: book/reference/own-parts
      - file: book/reference/evidence
      - file: book/reference/grading
      - file: book/reference/autograding
      - file: book/reference/performance
      - file: book/reference/live-models
      - file: book/reference/publishing
      - file: book/reference/contributing
