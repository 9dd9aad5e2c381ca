import { defineConfig } from 'eslint/config';
import hooks from 'eslint-plugin-react-hooks';
import typescript from 'typescript-eslint';

export default defineConfig(
  { ignores: ['src/generated'] },
  typescript.configs.recommendedTypeChecked,
  hooks.configs.flat.recommended,
  {
    languageOptions: { parserOptions: { projectService: true } },
    // Lumino's signals take a method together with its `this`.
    rules: { '@typescript-eslint/unbound-method': 'off' }
  }
);
