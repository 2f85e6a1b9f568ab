// The cases of docs/explanation/comparison.md in Yjs. Needs `npm install yjs`.
import * as Y from 'yjs';

// Two peers, each with its own undo history. `sync` exchanges what they have done.
function peers(fill) {
    const [a, b] = [new Y.Doc(), new Y.Doc()];
    const sync = () => {
        Y.applyUpdate(b, Y.encodeStateAsUpdate(a), 'remote');
        Y.applyUpdate(a, Y.encodeStateAsUpdate(b), 'remote');
    };
    fill(a.getMap('root'));
    sync();
    const peer = doc => {
        const root = doc.getMap('root');
        const history = new Y.UndoManager(root, {captureTimeout: 0});
        return {doc, root, undo() { history.undo(); sync(); }, edit(change) { change(root); sync(); }};
    };
    return [peer(a), peer(b), sync];
}
const show = (title, peer) => console.log(title, JSON.stringify(peer.root.toJSON()));

let [a, b, sync] = peers(root => root.set('items', Y.Array.from([...'abcd'])));
a.edit(root => root.get('items').delete(1));
b.edit(root => root.get('items').delete(1));
a.undo();
b.undo();
show('two removals undone:', a);

[a, b] = peers(root => root.set('text', 'first'));
a.edit(root => root.set('color', 'red'));
a.edit(root => root.set('text', 'by A'));
b.edit(root => root.set('text', 'by B'));
a.undo();
show('an overwritten set undone:', a);

[a, b] = peers(() => {});
a.edit(root => root.set('panel', new Y.Map()));
b.edit(root => root.get('panel').set('button', 'by B'));
a.undo();
show('a create undone, with later work inside:', a);

[a, b] = peers(() => {});
a.edit(root => root.set('text', 'by A'));
const restarted = new Y.Doc();
Y.applyUpdate(restarted, Y.encodeStateAsUpdate(a.doc));
console.log('can undo after a restart:', new Y.UndoManager(restarted.getMap('root')).canUndo());

[a, b, sync] = peers(root => root.set('text', new Y.Text('sale')));
a.root.get('text').insert(0, 'Big ');
b.root.get('text').insert(4, ' today');
sync();
show('one text edited apart:', a);
