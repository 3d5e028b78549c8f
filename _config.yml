title: Three Ways to Rebuild a Transformer
author: the xfkit authors
copyright: "2026"
only_build_toc_files: true
exclude_patterns: [_build, .venv, "**.ipynb_checkpoints"]

# scripts/build_book.py executes the notebooks, with papermill, before Jupyter Book sees them.
execute:
  execute_notebooks: "off"

# The one place for the repository's address, such as https://github.com/OWNER/NAME. With one, the
# notebooks get Colab buttons. The publishing workflow supplies its own, so it can stay empty.
repository:
  url: ""
launch_buttons:  # the theme's would open the notebooks on main, which cannot install xfkit
  colab_url: ""

sphinx:
  recursive_update: true
  config:
    # Jupyter Book's list, less some that we do not use: sphinx_thebe's script throws on every page.
    extensions: [sphinx_togglebutton, sphinx_copybutton, myst_nb, jupyter_book, sphinx_external_toc,
      sphinx_comments, sphinx_book_theme, sphinxcontrib.katex]
    html_use_index: false  # no page has index entries
    language: en
    html_static_path: [book/_static]
    html_css_files: [book.css]
    html_js_files: [book.js]
    katex_css_path: katex/katex.min.css  # KaTeX 0.16.22, the version that the extension bundles
    myst_heading_anchors: 3
    nb_merge_streams: true
    nb_render_markdown_format: myst  # so that the scoreboard's generated links and headings work
    html_theme_options:
      navbar_persistent: []  # without this, the menu button is dead on a phone
