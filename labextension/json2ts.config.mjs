import { readFileSync } from 'node:fs';
import { defineConfig } from 'json-schema-to-typescript';

/** The endpoints that the extension calls. */
const ENDPOINTS = [
  'checkpoints checkpoint thread cell diff pin summarize fork export import',
  'restore revert cherry-pick recover-cells undo redo undo-status stale-cells',
  'show cat load blame trace runs undo-run resume'
].flatMap(names => names.split(' '));

/** Return a JSON Schema of the request, response and error body of each endpoint. */
function buildEndpointSchema() {
  const text = readFileSync(new URL('../docs/openapi.json', import.meta.url), 'utf8');
  // Annotations would each become a comment. They stay in openapi.json.
  const { paths, components } = JSON.parse(text, (_, value) => {
    if (value?.type || value?.anyOf || value?.enum || value?.$ref) {
      ['default', 'description', 'title'].forEach(key => delete value[key]);
    }
    return value;
  });
  const getBodySchema = ({ content }) => content['application/json'].schema;
  const endpoints = ENDPOINTS.map(name => {
    const { requestBody, responses } = paths[`/api/rewind/${name}`].post;
    const [request, response, error] = [requestBody, responses[200], responses.default].map(
      getBodySchema
    );
    return [name, buildObjectSchema({ request, response, error })];
  });
  return { ...buildObjectSchema(Object.fromEntries(endpoints)), title: 'Endpoints', components };
}

function buildObjectSchema(properties) {
  return { type: 'object', properties, required: Object.keys(properties) };
}

export default defineConfig({
  input: buildEndpointSchema,
  output: 'src/generated/rest.ts',
  additionalProperties: false,
  bannerComment: '// Generated from docs/openapi.json by `npm run generate`. Do not edit.',
  style: { singleQuote: true, printWidth: 100, bracketSpacing: true, objectWrap: 'collapse' }
});
