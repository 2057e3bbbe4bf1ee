format: jb-book
root: notebooks/index
parts:
  - caption: Start here
    chapters:
      - file: notebooks/scorecard
      - file: book/departures
  - caption: The problem
    chapters:
      - file: notebooks/cdtr_problem
      - file: notebooks/cdtr_weights
  - caption: CDTR
    chapters:
      - file: notebooks/cdtr_timesvdpp
      - file: notebooks/cdtr_described
      - file: notebooks/cdtr_table1
      - file: notebooks/cdtr_protocol
      - file: notebooks/cdtr_ablations
      - file: notebooks/cdtr_skew
      - file: notebooks/cdtr_when
  - caption: CFBoost
    chapters:
      - file: notebooks/cfboost_biases
      - file: notebooks/cfboost_subgroups
      - file: notebooks/cfboost_sweeps
      - file: notebooks/cfboost_ablation
      - file: notebooks/cfboost_block
  - caption: The proofs
    chapters:
      - file: notebooks/proof_ips
      - file: notebooks/proof_dr
      - file: notebooks/proof_box
      - file: notebooks/proof_bound
      - file: notebooks/proof_ideal
      - file: notebooks/proof_sensitivity
      - file: notebooks/proof_boosting
  - caption: Beyond the papers
    chapters:
      - file: notebooks/beyond_ratings
      - file: notebooks/beyond_remedies
      - file: notebooks/beyond_rankings
      - file: notebooks/beyond_leaderboards
      - file: notebooks/beyond_future
      - file: notebooks/beyond_time
  - caption: Your own data
    chapters:
      - file: book/reading
      - file: book/audit
      - file: notebooks/audit
      - file: book/models
      - file: book/debiasing
      - file: book/lists
      - file: book/subgroups
      - file: book/ideal-loss
  - caption: Reference
    chapters:
      - file: book/code
      - file: book/notation
      - file: notebooks/settings
      - file: notebooks/api
      - file: notebooks/commands
      - file: book/rerun
      - file: book/cluster
      - file: book/data
      - file: book/extending
      - file: book/formats
      - file: notebooks/performance
      - file: book/bibliography
