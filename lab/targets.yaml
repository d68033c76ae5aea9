# The lab's servers, for --targets. Set LAB_KEY=sk-lab-key.
targets:
  - name: llama
    url: http://127.0.0.1:18080/v1
    model: smol
    api_key_env: LAB_KEY
  - name: ollama
    url: http://127.0.0.1:18081/v1
    model: smol
    api_key_env: LAB_KEY
  - name: litellm
    url: http://127.0.0.1:18082/v1
    model: smol
    api_key_env: LAB_KEY
