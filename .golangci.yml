version: "2"
run:
  tests: true
linters:
  default: standard
  enable:
    - depguard
    - errorlint
    - gocognit
    - gocritic
    - misspell
    - nolintlint
    - revive
    - unconvert
    - unparam
  settings:
    gocognit:
      min-complexity: 30
    misspell:
      locale: UK
      mode: restricted
    nolintlint:
      require-explanation: true
      require-specific: true
    # Imports run one way: cmd, then the models, then text and table, then the base.
    depguard:
      rules:
        library:
          files: ["**/compute/**", "**/blas/**", "**/mmap/**"]
          deny:
            - pkg: github.com/markern/markern/cmd
              desc: the library never imports a command
        base:
          list-mode: lax
          files: ["**/mmap/**", "**/blas/**", "**/compute/simd/**", "**/compute/job/**", "**/compute/container/**", "**/compute/npy/**"]
          allow:
            - github.com/markern/markern/compute/simd
            - github.com/markern/markern/compute/job
            - github.com/markern/markern/compute/container
            - github.com/markern/markern/compute/npy
          deny:
            - pkg: github.com/markern/markern/compute
              desc: the base imports neither data readers nor models
        data:
          list-mode: lax
          files: ["**/compute/text/**", "**/compute/table/**"]
          allow:
            - github.com/markern/markern/compute/simd
            - github.com/markern/markern/compute/job
            - github.com/markern/markern/compute/container
            - github.com/markern/markern/compute/npy
            - github.com/markern/markern/compute/text$
            - github.com/markern/markern/compute/table$
          deny:
            - pkg: github.com/markern/markern/compute
              desc: data readers import no model
        static:
          files: ["**/cmd/ngramd/**", "**/cmd/internal/**", "**/compute/ngram/**", "**/compute/lm/**", "**/compute/markov/**", "**/compute/nextword/**", "**/compute/text/**"]
          deny:
            - pkg: github.com/markern/markern/blas
              desc: ngramd is one static file, without cgo
  exclusions:
    presets: [std-error-handling]
    rules:
      # kong takes a tag more than once.
      - path: ^cmd/
        text: 'SA5008: duplicate struct tag "(set|example)"'
formatters:
  enable: [gofmt]
