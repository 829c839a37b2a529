title: The HSB companion
author: the HSB companion contributors
copyright: "2027"
only_build_toc_files: true
exclude_patterns: [".*", "**/.*", _build, build, dist, hsb_core, book/hsb_book, tests, benchmarks]
bibtex_bibfiles: [book/references.bib]

execute:
  execute_notebooks: "off"  # `hsb book` runs them with papermill

parse:
  myst_enable_extensions: [colon_fence, deflist, dollarmath]

html:
  extra_footer: An independent reproduction. The papers' authors have not taken part in it.

sphinx:
  extra_extensions: [hsb_book.build.sphinx, sphinx-mathjax-offline]
  recursive_update: true
  config:
    html_static_path: [book/static]
    html_css_files: [book.css]
    html_js_files: [book.js]
    html_favicon: book/static/favicon.svg
    html_copy_source: false
    html_context: {default_mode: auto}
    html_theme_options:
      navbar_persistent: []  # otherwise the mobile menu is dead and search appears twice
      use_download_button: false
      home_page_in_toc: true
    bibtex_reference_style: author_year
    myst_heading_anchors: 3
    nb_code_prompt_show: code
    nb_code_prompt_hide: code
    nb_merge_streams: true
    nb_ipywidgets_js: {}  # the pages use no CDN
    nb_mime_priority_overrides: [[html, application/vnd.jupyter.widget-view+json, null]]
